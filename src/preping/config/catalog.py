"""The environments that a process may work on: those it was configured with, and those that its rules permit."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from preping import v1
from preping.config.file import Config
from preping.config.sources import Sources
from preping.config.triggers import TriggerFile
from preping.errors import NotFoundError

Registrations = Callable[[str], Awaitable[v1.Registration]]


class Catalog:
    """A served one is replaced as its files change, so keep the catalog and not what it gives."""

    def __init__(self, configs: Iterable[Config] = (), rules: TriggerFile | None = None) -> None:
        self.sources = Sources(())
        # Set by the next replacement.
        self.replaced = asyncio.Event()
        self.replace(configs, rules)

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        sources = Sources(paths)
        catalog = cls(*sources.read(sources.listing()))
        catalog.sources = sources
        return catalog

    def replace(self, configs: Iterable[Config], rules: TriggerFile | None) -> None:
        self._configs, self.rules = {config.name: config for config in configs}, rules or TriggerFile()
        self.replaced.set()
        self.replaced = asyncio.Event()

    async def find(self, name: str, registrations: Registrations) -> Config:
        config = self._configs.get(name)
        if config is None and self.rules.triggers.rules:
            config = self.rules.config_for(await registrations(name))
        if config is None:
            # The others go unnamed, since a caller's token may not cover them.
            raise NotFoundError(f"No environment named {name[:80]!r} is declared with --config.")
        return config

    def __contains__(self, name: str) -> bool:
        return name in self._configs

    def __iter__(self) -> Iterator[Config]:
        return iter(self._configs.values())
