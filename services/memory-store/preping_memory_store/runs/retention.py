"""Old trajectories and leads expire, except the trajectories behind a bullet of a stored version."""

import time
from functools import partial

import structlog

from preping import keys, v1
from preping_memory_store.runs.ledger import read_run
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database
from preping_memory_store.use import backlog

log = structlog.get_logger()

_DAY = 86_400


async def expire(database: Database, days: float) -> None:
    """A run keeps its tasks, fates and totals. One that can still be resumed keeps everything."""
    cutoff, storage = time.time() - days * _DAY, database.storage
    expired = await storage.read_bucket(layout.EXPIRED)
    for entry in (await database.all(layout.RUNS, v1.Run)).values():
        if entry.id in expired or entry.create_time.seconds > cutoff:
            continue
        run = await read_run(database.reader(), entry.id)
        if run.state == v1.RUN_STATE_COMPLETED and run.update_time.seconds <= cutoff:
            await _expire_run(database, run)
    for entry in (await database.all(layout.VERIFICATIONS, v1.Run)).values():
        if entry.create_time.seconds <= cutoff:
            cells = [layout.run(entry.id), layout.record(keys.verification(entry.id)), (layout.ACTIVE, entry.id)]
            await storage.commit({}, dict.fromkeys([*cells, (layout.VERIFICATIONS, entry.id)]))
    for bucket, kind in ((layout.EVENTS, "events"), (layout.SUBMISSIONS, "submissions")):
        old = [key for key, seen in (await storage.read_bucket(bucket)).items() if float(seen) <= cutoff]
        if old and await storage.commit({}, dict.fromkeys((bucket, key) for key in old)):
            log.info("forgot old ids", kind=kind, count=len(old))
    for name in await storage.read_bucket(layout.LEADS):
        await database.change(name, partial(backlog.expire, name, cutoff))


async def _expire_run(database: Database, run: v1.Run) -> None:
    # Only this run's own version, and those made from it, can cite its tasks.
    version = await database.reader().get_or_empty(layout.version(run.name, run.version), v1.Playbook)
    cited = {task for bullet in [*version.bullets, *version.pending] for task in bullet.sources}
    stages = (v1.STAGE_SOLVE, v1.STAGE_VALIDATE, v1.STAGE_REFLECT)
    kept = {layout.record(keys.for_task(task, stage)) for task in filter(keys.is_task, cited) for stage in stages}
    kept |= {layout.record(study) for study in filter(None, map(keys.study_of, cited))}
    kept.add(layout.record(keys.survey(run.id)))
    buckets = (layout.records(run.id), layout.charges(run.id), layout.leases(run.id))
    cells = {(bucket, key) for bucket in buckets for key in await database.storage.read_bucket(bucket)} - kept
    await database.storage.commit({}, dict.fromkeys(cells) | {(layout.EXPIRED, run.id): b"1"})
    log.info("expired old records", run=run.id, count=len(cells))
