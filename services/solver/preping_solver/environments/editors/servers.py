"""The servers that an editor's file leaves on, each with the switches on its tools."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import structlog

from preping.config.environment import McpServer, ToolSource
from preping.errors import ConfigError
from preping.text import mapping, sequence
from preping_solver.environments.editors import layouts, switches
from preping_solver.environments.editors.entries import EntryReader, has_a_program
from preping_solver.environments.editors.layouts import Editor
from preping_solver.environments.editors.switches import Settings, Switch

_EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo", ".codex", ".zed", ".opencode", ".devcontainer")
_APPROVED = "enabledMcpjsonServers"

log = structlog.get_logger()


class EditorServer(ToolSource):
    switches: tuple[Switch, ...] = ()
    file_secrets: list[str] = []
    # Why it must not be used. It matters only if the server is chosen.
    refusal: str = ""


def read_servers(path: Path, working_dir: Path) -> dict[str, EditorServer]:
    project = path.parent.parent if path.parent.name in _EDITOR_FOLDERS else path.parent
    if path.name == ".claude.json" or project in (
        Path.home(),
        Path.home() / ".config/zed",
        Path.home() / ".config/opencode",
    ):
        project = working_dir  # It is the user's own file, for whichever project is open.
    settings = layouts.read_settings(path, project)
    editor = layouts.editor_of(path, settings)
    files = {path.name: settings} | layouts.files_beside(path, editor, project)
    inputs = {str(mapping(each).get("id")): mapping(each).get("default") for each in sequence(settings.get("inputs"))}
    servers = {}
    for name, entry in (editor.entries(settings) or {}).items():
        if not isinstance(entry, dict):
            raise ConfigError(f"{path}: the server '{name}' must be an object with a command or a url.")
        if not _is_on(name, editor, files):
            continue
        if not has_a_program(entry) and editor in (layouts.ZED, layouts.OPENCODE):
            log.warning(f"Left out the server '{name}'", cause=f"{path.name} gives it no command or url")
            continue
        reader = EntryReader(project, path.parent, editor is layouts.GEMINI, inputs)
        try:
            own = {"mcp": reader.server(entry), "switches": tuple(_switches(name, editor, files))}
            servers[name] = EditorServer.parse(own | {"file_secrets": reader.secrets}, "it cannot be read")
        except (ConfigError, ValueError) as error:
            refusal = f"{path}, server '{name}': {str(error).removesuffix('.')}."
            servers[name] = EditorServer(mcp=McpServer(command=[name]), refusal=refusal)
    return servers


def _is_on(name: str, editor: Editor, files: dict[str, Settings]) -> bool:
    """A project's entry overrides the user's own of the same name."""
    namesakes = sorted(
        _namesakes(name, editor, files).items(), key=lambda each: (each[0][0] not in "~$", each[0][:2] == "./")
    )
    merged = {key: value for _, other in namesakes for key, value in other.items()}
    shared = {file: editor.shared_keys(settings) for file, settings in files.items()}
    # Claude Code's lists of approvals add up, and concern only a project's .mcp.json.
    approved = [each for settings in files.values() for each in sequence(settings.get(_APPROVED))]
    approves_all = any(settings.get("enableAllProjectMcpServers") for settings in files.values())
    if approved and name not in approved and not approves_all and ".claude.json" not in files:
        return False
    return switches.is_on(name, merged, {file: _without(each, _APPROVED) for file, each in shared.items()})


def _without(settings: Settings, key: str) -> Settings:
    return {name: value for name, value in settings.items() if name != key}


def _switches(name: str, editor: Editor, files: dict[str, Settings]) -> Iterator[Switch]:
    for file, namesake in _namesakes(name, editor, files).items():
        yield from switches.of_entry(name, namesake, file)
    for file, settings in files.items():
        yield from editor.switches(name, settings, file)
        yield from switches.of_file(name, editor.shared_keys(settings), file)


def _namesakes(name: str, editor: Editor, files: dict[str, Settings]) -> dict[str, dict[str, Any]]:
    return {file: mapping((editor.entries(settings) or {}).get(name)) for file, settings in files.items()}
