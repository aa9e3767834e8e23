"""Republishes work that nobody holds. This is what makes a lost message or a dead replica harmless."""

from collections import Counter

from preping import v1
from preping.runtime.worker import Worker
from preping_proposer.dispatch import dispatch

SWEEP_SECONDS = 2.5

# Work that stays unclaimed is most likely queued, so it is repeated less and less often.
_REPEAT_ON_SWEEPS = (1, 2, 4)
_THEN_EVERY = 8


class Sweep:
    def __init__(self, worker: Worker, only: set[str] | None) -> None:
        self._worker, self._only = worker, only
        self._sightings: Counter[bytes] = Counter()

    async def sweep(self) -> None:
        waiting = {
            key.SerializeToString(): key for run in await self._runs() for key in await self._worker.unclaimed(run)
        }
        self._sightings = Counter({name: self._sightings[name] + 1 for name in waiting})
        for name, key in waiting.items():
            if self._sightings[name] in _REPEAT_ON_SWEEPS or self._sightings[name] % _THEN_EVERY == 0:
                await dispatch(self._worker, key)

    async def _runs(self) -> list[str]:
        if self._only is not None:
            return list(self._only)
        active = self._worker.store.all_runs(v1.ListRunsRequest(active=True))
        # Another process may share a local store, and be building an environment that this one does not know.
        # In a deployment, an unknown one has yet to reach this service or else must be made to fail.
        every_run = self._worker.config_lag or self._worker.catalog.rules.triggers.rules
        return [run.id async for run in active if every_run or run.name in self._worker.catalog]
