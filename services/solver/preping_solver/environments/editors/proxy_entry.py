"""An editor's entry that starts `preping proxy`: how to write one, and the real server inside one."""

import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from preping.config.environment import McpServer

EVALUATING = "--evaluating"
# How a proxy finds the store.
STORE_VARIABLES = ("PREPING_HOME", "PREPING_SERVER", "PREPING_TLS", "PREPING_TLS_CA")

_PROGRAMS = ("preping", "preping.exe", "preping_cli")


class EditorName(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    CURSOR = "cursor"
    GEMINI = "gemini"
    OPENCODE = "opencode"
    VSCODE = "vscode"
    ZED = "zed"


# The table of servers, and how a variable is passed on. Zed and Codex have no such syntax.
_FORMS = {
    EditorName.CLAUDE: ("mcpServers", "${%s}"),
    EditorName.CURSOR: ("mcpServers", "${env:%s}"),
    EditorName.GEMINI: ("mcpServers", "${%s}"),
    EditorName.OPENCODE: ("mcp", "{env:%s}"),
    EditorName.VSCODE: ("servers", "${env:%s}"),
    EditorName.ZED: ("context_servers", ""),
}


def server_arguments(server: McpServer) -> list[str]:
    """How the proxy is told of a server."""
    if server.command:
        return [*(["--cwd", server.cwd] if server.cwd else []), "--", *server.command]
    headers = [part for name, value in server.headers.items() for part in ("--header", f"{name}: {value}")]
    return ["--url", server.url, *headers, *["--sse"] * server.sse]


def entry_for(
    editor: EditorName, name: str, command: Sequence[str], values: Mapping[str, str], secrets: Sequence[str]
) -> str:
    """`values` are variables to set, and `secrets` those to pass on without writing them down."""
    program, *arguments = command
    if editor == EditorName.CODEX:
        keys = {"command": program, "args": arguments, "env_vars": list(secrets)}
        table = f"mcp_servers.{_toml(name)}"
        lines = [f"[{table}]", *(f"{key} = {_toml(value)}" for key, value in keys.items() if value)]
        lines += [f"[{table}.env]"] * bool(values) + [f"{_toml(key)} = {_toml(value)}" for key, value in values.items()]
        return "\n".join(lines)
    table, reference = _FORMS[editor]
    variables = {**values, **{each: reference % each for each in secrets if reference}}
    entry: dict[str, Any] = {"command": program, "args": arguments, "env": variables}
    if editor == EditorName.OPENCODE:
        entry = {"type": "local", "command": list(command), "environment": variables}
    return json.dumps(
        {table: {name: {key: value for key, value in entry.items() if value}}}, indent=2, ensure_ascii=False
    )


def proxy_arguments(command: Sequence[str]) -> list[str] | None:
    """What follows `preping proxy`, whatever starts it."""
    for place, (program, verb) in enumerate(pairwise(command)):
        if verb == "proxy" and PurePath(program.replace("\\", "/")).name in _PROGRAMS:
            return list(command[place + 2 :])
    return None


def unwrapped(server: McpServer) -> McpServer:
    """A proxy that names no server is left in place. It shows a build the server as it is."""
    if (arguments := proxy_arguments(server.command)) is None or EVALUATING in arguments:
        return server
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [part for each in arguments[:end] for part in (each.split("=", 1) if each.startswith("--") else [each])]
    given = dict(pairwise(flags))
    if command := arguments[end + 1 :]:
        variables = {name: value for name, value in server.env.items() if not name.startswith("PREPING_")}
        return server.model_copy(update={"command": command, "env": variables, "cwd": given.get("--cwd", server.cwd)})
    if "--url" not in given:
        return server
    headers = read_headers([value for flag, value in pairwise(flags) if flag == "--header"])
    for name, value in server.env.items():
        headers = {key: text.replace(f"${{{name}}}", value) for key, text in headers.items()}
    return McpServer(url=given["--url"], headers=headers, sse="--sse" in flags)


def read_headers(lines: Sequence[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
