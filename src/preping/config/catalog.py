"""The environments that a process may work on: those it was configured with, and those that its rules permit."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from preping import v1
from preping.config.file import DEFAULT_FILE, Config, load, read_yaml
from preping.config.triggers import TriggerFile
from preping.errors import ConfigError, NotFoundError

Registrations = Callable[[str], Awaitable[v1.Registration]]


class Catalog:
    def __init__(self, configs: Iterable[Config] = (), rules: TriggerFile | None = None) -> None:
        self.rules = rules or TriggerFile()
        self._configs: dict[str, Config] = {}
        for config in configs:
            if config.name in self._configs:
                raise ConfigError(f"Two configurations are named '{config.name}'. Give each its own name.")
            self._configs[config.name] = config

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        """A folder stands for its preping.yaml, or else for every YAML file in it."""
        configs, rules = [], None
        for file in (file for path in paths for file in _files(path)):
            values = read_yaml(file)
            if "triggers" in values:
                if rules:
                    raise ConfigError(f"{file}: only one file may have `triggers`.")
                own = {
                    "triggers": values.pop("triggers"),
                    "model": values.get("model"),
                    "config_dir": file.absolute().parent,
                }
                rules = TriggerFile.parse(own if "environment" in values else values | own, str(file))
                rules.samples()
                if "environment" not in values:
                    continue
            configs.append(load(file))
        return cls(configs, rules)

    async def find(self, name: str, registrations: Registrations) -> Config:
        config = self._configs.get(name)
        if config is None and self.rules.triggers.rules:
            config = self.rules.config_for(await registrations(name))
        if config is None:
            declared = ", ".join(self._configs) or "none"
            raise NotFoundError(f"No environment named {name[:80]!r} is declared with --config (declared: {declared}).")
        return config

    def __contains__(self, name: str) -> bool:
        return name in self._configs

    def __iter__(self) -> Iterator[Config]:
        return iter(self._configs.values())


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [path / DEFAULT_FILE] if (path / DEFAULT_FILE).exists() else sorted(path.glob("[!.]*.y*ml"))
