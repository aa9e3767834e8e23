"""From an environment's configuration to one connection."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from preping import extras
from preping.config import secrets
from preping.config.environment import EnvironmentConfig, McpServer, ToolSource
from preping.config.file import Config
from preping.errors import ConfigError
from preping_solver.environments import Connection, mcp_server, plugin
from preping_solver.environments.combined import Combined
from preping_solver.environments.editors.proxy_entry import unwrapped
from preping_solver.environments.editors.servers import EditorServer, read_servers
from preping_solver.environments.origin import Origin
from preping_solver.environments.workspace import Workspace

Sources = Mapping[str, ToolSource]


def sources_of(config: Config) -> Sources:
    environment = config.environment
    found: Sources = environment.servers or {config.name: environment}
    if environment.mcp_servers:
        found = read_servers(config.config_dir / environment.mcp_servers.expanduser(), config.config_dir)
    note = " The editor's settings switch any others off." * bool(environment.mcp_servers)
    patterns = environment.only or ["*"]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in found):
            raise ConfigError(f"No enabled server matches '{pattern}' (enabled: {', '.join(found) or 'none'}).{note}")
    chosen = {name: source for name, source in found.items() if any(fnmatchcase(name, each) for each in patterns)}
    for name, source in chosen.items():
        if isinstance(source, EditorServer) and source.refusal:
            raise ConfigError(source.refusal + origin_of(config, chosen, name).how_to_leave_out)
    return {name: each.model_copy(update={"mcp": each.mcp and unwrapped(each.mcp)}) for name, each in chosen.items()}


def resets(environment: EnvironmentConfig, sources: Sources) -> bool:
    """Whether every episode finds the same state, whatever the others wrote."""
    by_default = environment.reset is not None or all(source.is_process for source in sources.values())
    return environment.sandbox and (by_default if environment.resets is None else environment.resets)


def is_observable(environment: EnvironmentConfig, sources: Sources) -> bool:
    names_scratch = any("{scratch}" in source.model_dump_json() for source in sources.values())
    return bool(environment.observe or environment.uses_scratch or names_scratch)


def hosts_of(sources: Sources) -> list[str]:
    addresses = [source.mcp.url for source in sources.values() if source.mcp]
    addresses += [source.openapi.base_url or source.openapi.spec for source in sources.values() if source.openapi]
    return sorted({host for address in addresses if (host := urlsplit(secrets.resolve(address)).hostname)})


@asynccontextmanager
async def connect(config: Config, sources: Sources, workspace: Workspace) -> AsyncIterator[Combined]:
    async with AsyncExitStack() as stack:
        connections = {}
        for name, each in sources.items():
            opening = await _open(each, workspace, config.environment.timeout, origin_of(config, sources, name))
            connections[name] = await stack.enter_async_context(opening)
        switches = {name: each.switches for name, each in sources.items() if isinstance(each, EditorServer)}
        yield Combined(connections, switches)


def origin_of(config: Config, sources: Sources, name: str) -> Origin:
    key = f"environment.servers.{name}" if config.environment.servers else "environment"
    return Origin(name, key, str(config.environment.mcp_servers or ""), [other for other in sources if other != name])


def mcp_server_of(source: ToolSource, config_dir: Path) -> McpServer | None:
    """Python functions are served as one too."""
    if not (functions := source.python):
        return source.mcp
    module = functions.module
    if module.endswith(".py") and not module.startswith(("{", "$")):
        module = str(config_dir / Path(module).expanduser())
    command = ["{python}", "-m", "preping_solver.environments.functions", module, *functions.read_only]
    return McpServer(command=command, env={"PYTHONPATH": "{config_dir}"} | functions.env)


async def _open(
    source: ToolSource, workspace: Workspace, seconds: float, origin: Origin
) -> AbstractAsyncContextManager[Connection]:
    if source.plugin:
        return plugin.connect(source.plugin, workspace, seconds)
    if source.openapi:
        if not extras.is_installed("openapi"):
            raise ConfigError(f"OpenAPI needs an extra. Install it with: {extras.install_command('openapi')}")
        # Its library takes seconds to load, and leases have to be renewed meanwhile.
        await asyncio.to_thread(import_module, "preping_solver.environments.openapi.connection")
        from preping_solver.environments.openapi import connection

        return connection.connect(source.openapi, workspace, seconds, origin)
    server = mcp_server_of(source, workspace.config_dir)
    assert server is not None
    return mcp_server.connect(server, workspace, seconds, origin)
