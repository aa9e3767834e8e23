"""Keeps a served catalog up to date with its files. A bad configuration is refused, and the last good one stays."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from preping.config.catalog import Catalog
from preping.config.sources import Listing
from preping.errors import ConfigError
from preping.runtime import metrics
from preping.runtime.periodic import every
from preping.runtime.tasks import alongside

log = structlog.get_logger()

_LOOK_SECONDS = 2


@asynccontextmanager
async def reloading(catalog: Catalog) -> AsyncIterator[None]:
    metrics.CONFIG_VALID.set(1)
    async with alongside(every(_LOOK_SECONDS, Reloader(catalog).reload)):
        yield


class Reloader:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._sources = catalog, catalog.sources
        self._seen: Listing | None = None

    async def reload(self) -> None:
        """One look. Half a file can be valid, so a change counts only once two looks in a row have seen it."""
        before, self._seen = self._seen, await asyncio.to_thread(self._sources.listing)
        if self._seen != before or self._seen == self._sources.last_read:
            return
        try:
            configs, rules = await asyncio.to_thread(self._sources.read, self._seen)
        except Exception as error:
            log.error("configuration refused", cause=str(error), exc_info=not isinstance(error, ConfigError))
            metrics.CONFIG_VALID.set(0)
            return
        if self._seen != await asyncio.to_thread(self._sources.listing):
            self._sources.last_read = None  # It was written to meanwhile.
            return
        old, new = {each.name: each for each in self._catalog}, {each.name: each for each in configs}
        self._catalog.replace(configs, rules)
        metrics.CONFIG_VALID.set(1)
        log.info(
            "configuration reloaded",
            added=sorted(new.keys() - old.keys()),
            changed=[name for name in new if name in old and new[name] != old[name]],
            removed=sorted(old.keys() - new.keys()),
        )
