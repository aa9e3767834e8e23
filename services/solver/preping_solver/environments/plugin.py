"""A kind of environment that another package provides, through the `preping.environments` entry point."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from preping import v1
from preping.config.environment import Plugin
from preping.errors import ConfigError, TaskError
from preping.text import map_strings
from preping_solver.environments import Connection, Result
from preping_solver.environments.workspace import Workspace

GROUP = "preping.environments"


@dataclass(frozen=True)
class Guarded:
    """Whatever a plugin raises costs one task."""

    inner: Connection
    kind: str
    seconds: float

    async def list_tools(self) -> list[v1.Tool]:
        async with _guard(self.kind, self.seconds):
            return [v1.Tool.FromString(tool.SerializeToString()) for tool in await self.inner.list_tools()]

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        async with _guard(self.kind, self.seconds):
            text, failed, *reached = await self.inner.call(tool, arguments)
        return Result(str(text), bool(failed), *reached)


@asynccontextmanager
async def connect(plugin: Plugin, workspace: Workspace, seconds: float) -> AsyncIterator[Connection]:
    installed = entry_points(group=GROUP)
    if plugin.kind not in installed.names:
        names = ", ".join(sorted(installed.names)) or "none"
        raise ConfigError(f"No installed package provides the environment kind '{plugin.kind}' (installed: {names}).")
    options = map_strings(plugin.options, lambda _, text: workspace.expand(text))
    async with AsyncExitStack() as stack:
        async with _guard(plugin.kind, seconds):
            inner = await stack.enter_async_context(installed[plugin.kind].load()(options))
        yield Guarded(inner, plugin.kind, seconds)


@asynccontextmanager
async def _guard(kind: str, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except Exception as error:
        raise TaskError(f"The {kind} environment broke: {error!r}") from None
