"""The environments that a process was configured with. No request can add one."""

from collections.abc import Iterable, Iterator

from preping.config.file import Config
from preping.errors import ConfigError, NotFoundError


class Catalog:
    def __init__(self, configs: Iterable[Config] = ()) -> None:
        self._configs: dict[str, Config] = {}
        for config in configs:
            if config.name in self._configs:
                raise ConfigError(f"Two configurations are named '{config.name}'. Give each its own name.")
            self._configs[config.name] = config

    def __getitem__(self, name: str) -> Config:
        if name not in self._configs:
            declared = ", ".join(self._configs) or "none"
            raise NotFoundError(f"No environment named {name[:80]!r} is declared with --config (declared: {declared}).")
        return self._configs[name]

    def __iter__(self) -> Iterator[Config]:
        return iter(self._configs.values())
