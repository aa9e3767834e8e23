"""Serves a module's functions over MCP. Each episode runs this in a process of its own, and so starts afresh.

python -m preping_solver.environments.functions MODULE [READ_ONLY_PATTERN ...]
"""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic_core import to_json


def main(module: str, *read_only: str) -> None:
    server = MCPServer("functions", log_level="CRITICAL")
    for name, function in _public_functions(_load(module)).items():
        marks = ToolAnnotations(read_only_hint=any(fnmatchcase(name, pattern) for pattern in read_only))
        server.add_tool(_as_tool(function), name=name, annotations=marks, structured_output=False)
    server.run()


def _load(module: str) -> ModuleType:
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).parent))
        module = Path(module).stem
    with redirect_stdout(sys.stderr):
        return import_module(module)


def _public_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    functions = {name: value for name, value in vars(module).items() if inspect.isroutine(value)}
    own = [name for name, value in functions.items() if value.__module__ == module.__name__ and name[0] != "_"]
    return {name: functions[name] for name in getattr(module, "__all__", own) if name in functions}


def _as_tool(function: Callable[..., Any]) -> Callable[..., Any]:
    """An exception's message is what an agent would be shown, so it is what practice learns from."""

    @functools.wraps(function)
    async def tool(**arguments: Any) -> Any:
        try:
            with redirect_stdout(sys.stderr):
                result = function(**arguments)
                result = await result if inspect.isawaitable(result) else result
        except Exception as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()

    return tool


if __name__ == "__main__":
    main(*sys.argv[1:])
