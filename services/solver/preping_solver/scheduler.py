"""Which episodes may overlap."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from preping import keys, v1
from preping.config.file import Config
from preping.config.model import ModelSettings
from preping.errors import TaskError
from preping.runtime.worker import Worker
from preping_solver.environments import sources
from preping_solver.read_back import Observation
from preping_solver.session import Session, open_session


class Scheduler:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._alone: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots: dict[tuple[str, str, int], asyncio.Semaphore] = {}
        self._processors = asyncio.Semaphore(min(16, 2 * (os.cpu_count() or 1)))

    @asynccontextmanager
    async def session(
        self, config: Config, run_id: str, *, lasting: bool, busy: bool = False
    ) -> AsyncIterator[Session]:
        """One at a time where writes would last or a reset is shared. Within a run that holds across replicas.

        A `busy` one has no model to wait for, so it keeps a processor busy, and only a few run at once.
        """
        async with AsyncExitStack() as stack:
            if lasting or config.environment.shares_its_reset or not config.environment.overlap:
                await stack.enter_async_context(self._alone[config.name])
                if run_id:
                    await stack.enter_async_context(self._worker.exclusively(keys.environment(run_id)))
            if busy:
                await stack.enter_async_context(self._processors)
            yield await stack.enter_async_context(open_session(config))

    async def reset_shown(self, config: Config, run_id: str, observations: Sequence[Observation]) -> v1.Reset.ValueType:
        """Looks in a new episode for what the last one wrote."""
        if observations:
            with suppress(TaskError):
                async with self.session(config, run_id, lasting=False) as fresh:
                    return max([await each.look_in(fresh) for each in observations])  # One leak outweighs the rest.
        return v1.RESET_UNSPECIFIED

    def model_slots(self, name: str, model: ModelSettings) -> asyncio.Semaphore:
        """More episodes than the model serves at once would only be idle processes."""
        return self._slots.setdefault((name, model.label, model.concurrency), asyncio.Semaphore(model.concurrency))


def has_lasting_writes(config: Config, toolset: v1.Toolset | None = None) -> bool:
    if toolset:
        return not (toolset.resets or all(tool.read_only for tool in toolset.tools))
    environment = config.environment
    return bool(environment.sandbox or environment.allow) and not sources.resets(
        environment, sources.sources_of(config)
    )
