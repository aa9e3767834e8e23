"""Republishes work that nobody holds. This is what makes a lost message or a dead replica harmless."""

import asyncio
from collections import Counter

import structlog

from preping import v1
from preping.errors import UnavailableError
from preping.runtime.bus import Topic
from preping.runtime.worker import Worker

log = structlog.get_logger()

SECONDS = 2.5

# Work that stays unclaimed is most likely queued, so it is repeated less and less often.
_REPEAT_ON_SWEEPS = (1, 2, 4)
_THEN_EVERY = 8

_TOPICS = {
    v1.STAGE_SURVEY: Topic.TASKS,
    v1.STAGE_SOLVE: Topic.TASKS,
    v1.STAGE_VALIDATE: Topic.TRAJECTORIES,
    v1.STAGE_SUMMARIZE: Topic.VERDICTS,
    v1.STAGE_REFLECT: Topic.VERDICTS,
    v1.STAGE_CURATE: Topic.VERDICTS,
}


async def dispatch(worker: Worker, key: v1.Key) -> None:
    await worker.publish(_TOPICS.get(key.stage, Topic.TRIGGERS), key)


async def sweep_forever(worker: Worker, only: set[str] | None) -> None:
    """`only` limits it to some runs, for a process that shares its store with other builds."""
    sightings: Counter[bytes] = Counter()
    while True:
        await asyncio.sleep(SECONDS)
        try:
            runs = await _active_runs(worker) if only is None else list(only)
            waiting = {key.SerializeToString(): key for run_id in runs for key in await worker.unclaimed(run_id)}
            sightings = Counter({name: sightings[name] + 1 for name in waiting})
            for name, key in waiting.items():
                if sightings[name] in _REPEAT_ON_SWEEPS or sightings[name] % _THEN_EVERY == 0:
                    await dispatch(worker, key)
        except UnavailableError as error:
            log.warning("sweep skipped", cause=str(error))


async def _active_runs(worker: Worker) -> list[str]:
    return [run.id async for run in worker.store.all_runs(v1.ListRunsRequest(active=True))]
