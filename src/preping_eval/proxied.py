"""An environment as an agent meets it through `preping proxy`."""

import os

from preping import v1
from preping.config.environment import McpServer
from preping.config.file import Config
from preping.errors import ConfigError
from preping_solver.environments import sources
from preping_solver.environments.editors import proxy_entry

_STORE_VARIABLES = (*proxy_entry.STORE_VARIABLES, "PREPING_TOKEN", "PYTHONPATH")


def proxied(config: Config, playbook: v1.Playbook) -> Config:
    """Each episode starts a real proxy, after its fixture and hooks."""
    environment, found = config.environment, sources.sources_of(config)
    server = sources.mcp_server_of(next(iter(found.values())), config.config_dir)
    # An editor's switches on tools would be lost with its entry.
    if len(found) > 1 or environment.mcp_servers or not server:
        raise ConfigError("--delivery proxy needs an environment of one MCP server, given under `mcp` or `python`.")
    command = ["{python}", "-m", "preping_cli", "proxy", playbook.name, "--version", str(playbook.version)]
    command += [proxy_entry.EVALUATING, *proxy_entry.server_arguments(server.model_copy(update={"cwd": ""}))]
    variables = {name: os.environ[name] for name in _STORE_VARIABLES if name in os.environ} | server.env
    wrapped = McpServer(command=command, env=variables, cwd=server.cwd)
    update: dict[str, object] = {"mcp": wrapped, "python": None, "servers": {}, "only": []}
    if not sources.resets(environment, found):
        update["resets"] = False  # The proxy is a process of ours, but the server behind it may not be.
    return config.model_copy(update={"environment": environment.model_copy(update=update)})
