"""Keeps one loop running for each watch, schedule and registry in the configuration, as that changes."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from functools import partial

import structlog

from preping.runtime.periodic import every
from preping.runtime.worker import Worker
from preping_proposer.triggers import tool_watch, verify_watch
from preping_proposer.triggers.intake import Intake
from preping_proposer.triggers.registry import Poller

log = structlog.get_logger()

Loop = Callable[[], Coroutine[None, None, None]]


class Timers:
    def __init__(self, worker: Worker, intake: Intake, tasks: asyncio.TaskGroup) -> None:
        self._worker, self._intake, self._tasks = worker, intake, tasks
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}

    async def follow(self) -> None:
        catalog = self._worker.catalog
        webhook = catalog.rules.triggers.webhook
        while True:
            self._adjust()
            await catalog.replaced.wait()
            if catalog.rules.triggers.webhook != webhook:
                log.warning("triggers.webhook has changed, which takes effect when the proposer restarts")

    def _adjust(self) -> None:
        """A loop whose settings are the same goes on, so that its time does not start over."""
        wanted = {name: (settings, loop) for name, settings, loop in self._wanted()}
        for name, (settings, task) in list(self._running.items()):
            if name not in wanted or wanted[name][0] != settings:
                task.cancel()
                del self._running[name]
        for name, (settings, loop) in wanted.items():
            if name not in self._running:
                self._running[name] = settings, self._tasks.create_task(loop())

    def _wanted(self) -> Iterator[tuple[str, object, Loop]]:
        worker, triggers = self._worker, self._worker.catalog.rules.triggers
        for registry in triggers.registries:
            poll = Poller(registry, worker.store, self._intake).poll
            yield f"registry {registry.model_dump_json()}", None, partial(every, registry.seconds, poll)
        if triggers.rules:
            yield "announcements", None, partial(tool_watch.follow_announcements, worker)
        for config in worker.catalog:
            if config.watch.seconds:
                yield f"tools {config.name}", config, partial(tool_watch.watch, worker, config)
            if config.watch.verify_seconds:
                yield f"verify {config.name}", config, partial(verify_watch.watch, worker, config)
