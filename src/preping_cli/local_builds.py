"""Lets a laptop's console build again what was built here, from the configuration that `resume` would use."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import grpc
from pydantic import ValidationError

from preping import v1
from preping.config.catalog import Catalog
from preping.config.file import Config
from preping.errors import ConfigError, RefusedError
from preping.models.pool import ModelPool
from preping.runtime.address import Address
from preping.runtime.bus import Bus, Topic
from preping.runtime.channel import Store
from preping.runtime.host import Service
from preping.runtime.inbox import Handler
from preping.runtime.periodic import every
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import embedded
from preping_cli.output import tell
from preping_cli.pipeline import workers

_LOOK_SECONDS = 3


@asynccontextmanager
async def serving_home(home: Path) -> AsyncIterator[Address]:
    """All five services. They leave alone the runs of other commands, and cancel their own at the end."""
    builds, addresses = _Builds(home), list[Address]()

    def others(channel: grpc.aio.Channel, bus: Bus) -> list[Service]:
        builds.store = Store(channel)
        return [*workers(channel, bus, builds.catalog, pool, builds.runs), builds]

    async with ModelPool(tell) as pool, embedded(home, builds.catalog, others, addresses.append):
        await builds.look()
        try:
            yield addresses[0]
        finally:
            await builds.cancel()


class _Builds(Service):
    name = "console"
    apis = ()
    store: Store

    def __init__(self, home: Path) -> None:
        self.catalog, self.runs = Catalog(), set[str]()
        self._home, self._sources, self._told = home, dict[str, ConfigSource](), set[str]()

    def register(self, server: grpc.aio.Server) -> None:
        pass

    def subscriptions(self) -> Mapping[Topic, Handler]:
        return {Topic.TRIGGERS: self._adopt}

    async def background(self) -> None:
        await every(_LOOK_SECONDS, self.look)

    async def look(self) -> None:
        """Another terminal may have built something since, or a file may have changed."""
        sources: dict[str, ConfigSource] = {}
        fleet = await self.store.fleet.ListEnvironments(v1.ListEnvironmentsRequest())
        for each in (each for each in fleet.environments if each.last_run.id):
            name = each.head.name
            with suppress(ConfigError, ValidationError):  # It was built elsewhere, or its source is half written.
                saved = ConfigSource.find(self._home, each.last_run.id)
                source = saved or await ConfigSource(file=None).or_saved(self.store, self._home, name)
                sources[name] = source.amended({"name": name}, [])
        configs = await asyncio.to_thread(lambda: [self._load(name, source) for name, source in sources.items()])
        self._sources = sources
        self.catalog.replace(filter(None, configs), None)

    async def cancel(self) -> None:
        async for run in self.store.all_runs(v1.ListRunsRequest(active=True)):
            if run.id in self.runs:
                with suppress(RefusedError):
                    await self.store.runs.CancelRun(v1.CancelRunRequest(run=run.id))
                    tell(f"Interrupted. Finished work is kept: `preping resume {run.name}` goes on from here.")

    def _load(self, name: str, source: ConfigSource) -> Config | None:
        try:
            if (config := source.load()).model.agent:
                raise ConfigError("Its model is your agent, which takes `preping build --agent`.")
            return config
        except ConfigError as error:
            if (message := f"The console cannot start a build of {name}. {error}") not in self._told:
                self._told.add(message)
                tell(message, "yellow")
            # A file that is being edited must not fail a run.
            return next((config for config in self.catalog if config.name == name), None)

    async def _adopt(self, key: v1.Key) -> None:
        """The bus is this process's own, so whatever is on it was started or resumed here."""
        if key.run_id not in self.runs:
            self.runs.add(key.run_id)
            source = self._sources.get((await self.store.run(key.run_id)).name)
            if source and not ConfigSource.find(self._home, key.run_id):
                source.save(self._home, key.run_id)
