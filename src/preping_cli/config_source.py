"""Where a build's configuration comes from: a file and flags. It is saved, so that `resume` reads them again."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from google.protobuf.struct_pb2 import Struct
from pydantic import BaseModel

from preping import v1
from preping.config.base import merge
from preping.config.file import DEFAULT_FILE, Config, load, read_yaml, slug
from preping.config.run import RunSettings, as_struct
from preping.config.yaml_text import parse_yaml
from preping.errors import ConfigError
from preping.files import writing
from preping.runtime.channel import Store

_LAUNCHERS = re.compile(
    r"python[\d.]*|\{python\}|node|npx|uvx?|run|docker|deno|bunx?|pipx|sh|bash|env|[A-Z_]+|-.*|\w+=.*"
)
_GENERIC_NAMES = ("mcp", "mcp-server", "server", "main", "__main__", "index", "app", "src", "dist", "build")


class ConfigSource(BaseModel):
    file: Path | None
    overrides: dict[str, Any] = {}
    allow: list[str] = []

    @classmethod
    def from_flags(cls, file: Path | None, mcp: str | None, allow: list[str]) -> Self:
        if file is None and mcp is None and Path(DEFAULT_FILE).exists():
            file = Path(DEFAULT_FILE)
        if file and file.is_dir():
            file /= DEFAULT_FILE
        overrides: dict[str, Any] = {}
        if (
            mcp is not None
            and mcp.endswith((".json", ".jsonc", ".toml", ".code-workspace"))
            and Path(mcp).expanduser().is_file()
        ):
            overrides["environment"] = {"mcp": None, "mcp_servers": str(Path(mcp).expanduser().absolute())}
            overrides |= {} if file else {"config_dir": str(Path.cwd())}
        elif mcp is not None:
            is_url = mcp.startswith(("http://", "https://"))
            overrides["environment"] = {"mcp": {"url": mcp if is_url else None, "command": None if is_url else mcp}}
            if file is None:
                overrides |= {"name": _name_for(mcp), "config_dir": str(Path.cwd())}
        return cls(file=file and file.absolute(), overrides=overrides, allow=allow)

    def amended(self, flags: Mapping[str, Any], assignments: Sequence[str]) -> Self:
        given = [(key, value) for key, value in flags.items() if value is not None] + list(map(_split, assignments))
        nested = (reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), value) for path, value in given)
        return self.model_copy(update={"overrides": reduce(merge, nested, self.overrides)})

    def merged_with(self, flags: "ConfigSource") -> Self:
        return self.model_copy(update={"overrides": merge(self.overrides, flags.overrides)})

    def values(self) -> dict[str, Any]:
        return merge(read_yaml(self.file) if self.file else {}, self.overrides)

    def load(self) -> Config:
        if self.file is None and "environment" not in self.overrides:
            raise ConfigError(f"There is no {DEFAULT_FILE} here. Give its path, or name a server with --mcp.")
        config = load(self.file, self.overrides)
        environment = config.environment.model_copy(update={"allow": config.environment.allow + self.allow})
        return config.model_copy(update={"environment": environment})

    def for_server(self) -> tuple[str, Struct]:
        """The name and the run's settings. A file's other keys stay here; a flag with no effect is an error."""
        unsent = self.overrides.keys() - {"name", *RunSettings.model_fields} | (
            {"environment"} if self.allow else set()
        )
        if unsent:
            raise ConfigError(
                f"PREPING_SERVER is set, and the server has its own {min(unsent - {'config_dir'} or unsent)} settings. "
                "Drop that flag, or unset PREPING_SERVER to build here."
            )
        values = self.values()
        if not (name := values.get("name") or (self.file and slug(self.file.parent.name))):
            raise ConfigError("Name one of the server's environments with --name.")
        if unknown := values.keys() - {*Config.model_fields, "triggers"}:
            Config.parse(dict.fromkeys(unknown), str(self.file))
        settings = {key: values[key] for key in RunSettings.model_fields if values.get(key) is not None}
        RunSettings.parse(settings, str(self.file or "options"))
        return str(name), as_struct(settings)

    async def or_saved(self, store: Store, home: Path, name: str) -> "ConfigSource":
        """Itself if it names a file, and otherwise its flags on top of what the playbook was last built from."""
        if self.file:
            return self
        async for run in store.all_runs(v1.ListRunsRequest(name=name)):
            if saved := ConfigSource.find(home, run.id):
                return saved.merged_with(self)
        raise ConfigError(f"{name} was not built here. Give its environment and model with --config.")

    def save(self, home: Path, run_id: str) -> None:
        path = _saved_path(home, run_id)
        with suppress(OSError):  # The write then names the cause.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with writing(path, mode=0o600) as file:
            file.write(self.model_dump_json().encode())

    @classmethod
    def find(cls, home: Path, run_id: str) -> Self | None:
        path = _saved_path(home, run_id)
        return cls.model_validate_json(path.read_bytes()) if path.exists() else None


def _saved_path(home: Path, run_id: str) -> Path:
    return home / "sources" / f"{run_id}.json"


def _split(assignment: str) -> tuple[str, Any]:
    path, equals, text = assignment.partition("=")
    if not equals or not path:
        raise ConfigError(f"--set takes key.path=value, such as practice.max_cost=5, and not '{assignment}'.")
    try:
        value = parse_yaml(text, "--set")
    except ConfigError:
        return path, text
    # A number stays as it was typed, such as 01234 or 3.10, and a numeric key converts it.
    is_structured = isinstance(value, bool | list) or text.startswith(("{", '"', "'")) or text in ("", "~", "null")
    return path, value if is_structured else text


def _name_for(mcp: str) -> str:
    """Two servers that got the same name would share a playbook."""
    try:
        parts = shlex.split(mcp)
        if url := next((urlsplit(part) for part in parts if part.startswith(("http://", "https://"))), None):
            return slug(
                f"{url.hostname} {url.port or ''} {url.path.rstrip('/').removesuffix('/mcp').removesuffix('/sse')}"
            )
    except ValueError as error:
        raise ConfigError(f"--mcp cannot be read: {error}.") from None
    program = next((Path(part) for part in parts if not _LAUNCHERS.fullmatch(Path(part).name)), Path())
    names = (path.stem.lstrip("@").partition("@")[0] for path in (program.absolute(), *program.absolute().parents))
    return slug(next((name for name in names if name not in _GENERIC_NAMES), ""))
