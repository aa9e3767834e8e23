"""An editor's entry that starts `preping proxy`: how to write one, and the real server inside one."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from preping.config.environment import McpServer
from preping.config.secrets import names_in
from preping.credentials import SECRET_NAME

EVALUATING = "--evaluating"
# How a proxy finds the store.
STORE_VARIABLES = ("PREPING_HOME", "PREPING_SERVER", "PREPING_TLS", "PREPING_TLS_CA")

_PROGRAM = re.compile(r"preping(_cli|\.exe|[@=].*)?")
# Not docker or ssh, where the command inside is for another machine.
_LAUNCHER = re.compile(r"(preping|python[\d.]*|\{python\}|py|uvx?|pipx)(\.exe)?")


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
    editor: EditorName, name: str, proxy: Sequence[str], server: McpServer, settings: Mapping[str, str]
) -> str:
    """`proxy` is the command up to the server's arguments, and `settings` its own variables."""
    server, reference = _without_secrets(server), _FORMS.get(editor, ("", ""))[1]
    values = {**settings, **server.env}
    referring = {key: values.pop(key) for key, value in list(values.items()) if names_in(value)}
    secrets = names_in(" ".join([*referring.values(), *server_arguments(server)]))
    # The editor passes these on under their own names, and the proxy fills them in.
    renamed = [
        part for key, value in referring.items() if value != f"${{{key}}}" for part in ("--env", f"{key}={value}")
    ]
    command = [*proxy, *renamed, *server_arguments(server)]
    program, *arguments = command
    if editor == EditorName.CODEX:
        keys = {"command": program, "args": arguments, "env_vars": list(secrets)}
        table = f"mcp_servers.{_toml(name)}"
        lines = [f"[{table}]", *(f"{key} = {_toml(value)}" for key, value in keys.items() if value)]
        lines += [f"[{table}.env]"] * bool(values) + [f"{_toml(key)} = {_toml(value)}" for key, value in values.items()]
        return "\n".join(lines)
    table = _FORMS[editor][0]
    variables = {**values, **{each: reference % each for each in secrets if reference}}
    entry: dict[str, Any] = {"command": program, "args": arguments, "env": variables}
    if editor == EditorName.OPENCODE:
        entry = {"type": "local", "command": list(command), "environment": variables}
    return json.dumps(
        {table: {name: {key: value for key, value in entry.items() if value}}}, indent=2, ensure_ascii=False
    )


def proxy_arguments(command: Sequence[str]) -> list[str] | None:
    """What follows `preping proxy`, whatever starts it."""
    names = [PurePath(each.replace("\\", "/")).name for each in command]
    for place, (program, verb) in enumerate(pairwise(names)):
        if verb == "proxy" and _PROGRAM.fullmatch(program) and _LAUNCHER.fullmatch(names[0]):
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
        variables |= read_pairs((_filled(value, server) for flag, value in pairwise(flags) if flag == "--env"), "=")
        return server.model_copy(update={"command": command, "env": variables, "cwd": given.get("--cwd", server.cwd)})
    if "--url" not in given:
        return server
    headers = read_pairs((_filled(value, server) for flag, value in pairwise(flags) if flag == "--header"), ":")
    return McpServer(url=_filled(given["--url"], server), headers=headers, sse="--sse" in flags)


def read_pairs(lines: Iterable[str], separator: str) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition(separator) for line in lines)}


def _filled(text: str, entry: McpServer) -> str:
    for name, value in entry.env.items():
        text = text.replace(f"${{{name}}}", value)
    return text


def _without_secrets(server: McpServer) -> McpServer:
    """An editor's file is often committed, so a secret that was written out becomes a variable of its name."""

    def hidden(values: Mapping[str, str]) -> dict[str, str]:
        written_out = (name for name, value in values.items() if SECRET_NAME.search(name) and not names_in(value))
        return {**values, **{name: f"${{{name.replace('-', '_').upper()}}}" for name in written_out}}

    return server.model_copy(update={"env": hidden(server.env), "headers": hidden(server.headers)})


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
