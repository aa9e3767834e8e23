"""Where each editor keeps its servers, and which other files can switch them off."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyjson5

from preping.config.yaml_text import parse_yaml
from preping.errors import ConfigError
from preping.files import read_text
from preping.text import mapping
from preping_solver.environments.editors import own_switches
from preping_solver.environments.editors.entries import has_a_program
from preping_solver.environments.editors.switches import Settings, Switch

MAX_FILE_BYTES = 20_000_000
_CLAUDE_KEYS = ("disabledMcpServers", "disabledMcpjsonServers")


@dataclass(frozen=True)
class Editor:
    # Paths to the table of servers, of which the first that exists counts.
    tables: tuple[str, ...] = (
        "mcpServers",
        "servers",
        "mcp/servers",
        "customizations/vscode/mcp/servers",
    )
    # Patterns, from the project's folder, the user's, or one that a variable names.
    other_files: tuple[str, ...] = ()
    switches: Callable[[str, Settings, str], Iterator[Switch]] = own_switches.none
    # Keys that `switches` reads, or that concern only the editor's built-in tools.
    own_keys: tuple[str, ...] = ()

    def entries(self, settings: Settings) -> dict[str, Any] | None:
        for table in self.tables:
            node: Any = settings
            for key in table.split("/"):
                node = mapping(node).get(key)
            if isinstance(node, dict):
                return node
        return None

    def shared_keys(self, settings: Settings) -> Settings:
        return {key: value for key, value in settings.items() if key not in self.own_keys}


class _Opencode(Editor):
    def entries(self, settings: Settings) -> dict[str, Any] | None:
        """Version 1 lists servers under `mcp` and version 2 under `mcp.servers`. One file may do both."""
        if (table := super().entries(settings)) is None:
            return None
        groups = [key for key in ("servers", "timeout") if not has_a_program(mapping(table.get(key)))]
        first = {name: entry for name, entry in table.items() if name not in groups}
        return first | (mapping(table.get("servers")) if "servers" in groups else {})


CLAUDE_CODE = Editor(
    other_files=(
        "~/.claude/settings.json",
        "$CLAUDE_CONFIG_DIR/settings.json",
        "~/.claude.json",
        "$CLAUDE_CONFIG_DIR/.claude.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
    )
)
CURSOR = Editor(other_files=(".cursor/cli.json", "~/.cursor/cli-config.json"))
VS_CODE = Editor(other_files=(".vscode/settings.json",))
GEMINI = Editor(
    other_files=tuple(
        f"{place}.gemini/{name}"
        for place in ("", "~/")
        for name in ("settings.json", "mcp-server-enablement.json", "policies/*.toml")
    ),
    switches=own_switches.gemini,
    own_keys=("rule",),
)
CODEX = Editor(
    ("mcp_servers",),
    ("~/.codex/config.toml", "$CODEX_HOME/config.toml", ".codex/config.toml"),
    own_keys=("mcp_servers", "tools", "permissions", "default_permissions", "tool_suggest"),
)
OPENCODE = _Opencode(
    ("mcp",),
    tuple(
        f"{place}{name}"
        for place in ("~/.config/opencode/", "", ".opencode/")
        for name in ("opencode.json", "opencode.jsonc", "agent/build.md", "agents/build.md")
        if place or "/" not in name
    ),
    own_switches.opencode,
    ("mcp", "tools", "permission", "permissions", "agent", "agents", "mode", "share", "watcher"),
)
ZED = Editor(
    ("context_servers",),
    ("~/.config/zed/settings.json", ".zed/settings.json"),
    own_switches.zed,
    ("context_servers", "agent", "assistant", "agent_servers", "toolbar"),
)
_BY_NAME = {
    ".mcp.json": CLAUDE_CODE,
    ".claude.json": CLAUDE_CODE,
    ".cursor": CURSOR,
    ".vscode": VS_CODE,
    ".gemini": GEMINI,
}


def editor_of(path: Path, settings: Settings) -> Editor:
    # VS Code has `mcp.servers` too, with other types.
    types = [mapping(entry).get("type") for entry in mapping(mapping(settings.get("mcp")).get("servers")).values()]
    if "local" in types or "remote" in types or (path.stem == "opencode" and OPENCODE.entries(settings)):
        return OPENCODE
    for editor in (_BY_NAME.get(path.name) or _BY_NAME.get(path.parent.name) or Editor(), CODEX, ZED, OPENCODE):
        if (entries := editor.entries(settings)) is not None:
            # Only Gemini CLI has these.
            has_its_keys = any({"httpUrl", "trust"} & mapping(entry).keys() for entry in entries.values())
            return GEMINI if editor == Editor() and has_its_keys else editor
    raise ConfigError(
        f"{path} lists no servers under `mcpServers`, `servers`, `mcp_servers`, `context_servers` or `mcp`."
    )


def files_beside(path: Path, editor: Editor, project: Path) -> dict[str, Settings]:
    found: dict[str, Settings] = {}
    for pattern in editor.other_files:
        first, _, rest = pattern.partition("/")
        root, mark = _folder(first), f"{first}/"
        if not first.startswith(("~", "$")):
            root, mark, rest = project, "", pattern
        if root:
            others = (other for other in sorted(root.glob(rest)) if not other.samefile(path))
            found |= {f"{mark or './'}{other.relative_to(root)}": read_settings(other, project) for other in others}
    return found


def _folder(name: str) -> Path | None:
    given = os.environ.get(name.removeprefix("$"))
    return Path.home() if name == "~" else Path(given) if given else None


def read_settings(path: Path, project: Path) -> Settings:
    if path.suffix == ".md":  # An opencode agent, whose settings are its front matter.
        front = re.match(r"---\n(.*?)\n---", read_text(path, MAX_FILE_BYTES), re.DOTALL)
        return {"agent": {path.stem: parse_yaml(front[1] if front else "", str(path))}}
    text, form = read_text(path, MAX_FILE_BYTES), "TOML" if path.suffix == ".toml" else "JSON"
    try:
        settings = mapping(tomllib.loads(text) if form == "TOML" else pyjson5.decode(text.strip() or "{}"))
    except (pyjson5.Json5Exception, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid {form}: {error.args[0]}.") from None
    if path.suffix == ".code-workspace":
        return mapping(settings.get("settings"))
    if path.name == "mcp-server-enablement.json":
        return {
            "mcp": {"excluded": [name for name, state in settings.items() if mapping(state).get("enabled") is False]}
        }
    return _for_project(settings, project) if path.name == ".claude.json" else settings


def _for_project(settings: Settings, project: Path) -> Settings:
    """Claude Code's file holds the user's servers, each project's own, and much that concerns neither."""
    projects = mapping(settings.get("projects"))
    folders = (folder.as_posix() for folder in (project, *project.parents))
    own = mapping(next((projects[folder] for folder in folders if folder in projects), None))
    servers = mapping(settings.get("mcpServers")) | mapping(own.get("mcpServers"))
    return {"mcpServers": servers} | {key: own[key] for key in _CLAUDE_KEYS if key in own}
