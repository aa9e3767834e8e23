"""The list of MCP servers that people keep for their editors, read as it is."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Any

import pyjson5
from dotenv import dotenv_values

from preping.config.environment import ToolSource
from preping.errors import ConfigError
from preping.files import read_text
from preping.text import map_strings

MAX_FILE_BYTES = 5_000_000
_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo")
_URL_KEYS = ("url", "serverUrl", "httpUrl")


def read_servers(path: Path) -> dict[str, ToolSource]:
    entries = _entries(path)
    if odd := [name for name, entry in entries.items() if not isinstance(entry, dict)]:
        raise ConfigError(f"{path}: the server '{odd[0]}' must be an object with a command or a url.")
    project = path.parent.parent if path.parent.name in _EDITOR_FOLDERS else path.parent
    return {
        name: ToolSource.parse({"mcp": _server(entry, project)}, f"{path}, server '{name}'")
        for name, entry in map_strings(entries, lambda _, text: _with_our_references(text, project)).items()
        if not entry.get("disabled") and entry.get("enabled") is not False
    }


def _entries(path: Path) -> dict[str, Any]:
    try:
        match pyjson5.decode(read_text(path, MAX_FILE_BYTES)):
            case {"mcpServers": dict(entries)} | {"servers": dict(entries)} | {"mcp": {"servers": dict(entries)}}:
                return entries
    except pyjson5.Json5Exception as error:
        raise ConfigError(f"{path} is not valid JSON: {error.args[0]}.") from None
    raise ConfigError(f"{path} has no `mcpServers` or `servers` object.")


def _server(entry: dict[str, Any], project: Path) -> dict[str, Any]:
    if url := next((entry[key] for key in _URL_KEYS if entry.get(key)), ""):
        kind = entry.get("type") or entry.get("transport") or ("sse" if str(url).endswith("/sse") else "")
        return {"url": url, "headers": entry.get("headers"), "sse": kind == "sse"}
    from_file = dotenv_values(project / entry["envFile"]) if isinstance(entry.get("envFile"), str) else {}
    variables = entry.get("env") or {}
    return {
        "command": _command(entry.get("command"), entry.get("args")),
        "env": from_file | variables if isinstance(variables, dict) else variables,
        "cwd": entry.get("cwd") and str(project / str(entry["cwd"])),
    }


def _command(program: Any, arguments: Any) -> Any:
    if not isinstance(program, str):
        return program
    if arguments is None and not shutil.which(program):
        return program  # Some editors take a whole command line here.
    return [program, *(arguments if isinstance(arguments, list) else shlex.split(str(arguments or "")))]


def _with_our_references(text: str, project: Path) -> str:
    """An editor would prompt for `${input:api-key}`. Here it is the variable API_KEY."""
    places = {"workspaceFolder": project, "workspaceFolderBasename": project.name, "userHome": Path.home()}
    for name, place in places.items():
        text = text.replace(f"${{{name}}}", str(place))
    text = re.sub(r"\$\{input:([^}]+)\}", lambda match: "${" + re.sub(r"\W", "_", match[1]).upper() + "}", text)
    return text.replace("${env:", "${")
