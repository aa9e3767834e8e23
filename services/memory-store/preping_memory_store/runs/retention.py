"""What is old expires, except the trajectories behind a bullet of a stored version."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import structlog

from preping import keys, v1
from preping_memory_store import credentials
from preping_memory_store.runs.ledger import Ledger, read_run
from preping_memory_store.storage import Storage, layout
from preping_memory_store.storage.packing import unpack
from preping_memory_store.storage.transaction import Database, Transaction
from preping_memory_store.storage.watchers import Cell
from preping_memory_store.use import backlog

log = structlog.get_logger()

_DAY = 86_400


async def expire(database: Database, days: float) -> None:
    """A run keeps its tasks, fates and totals. What only deletes comes first, since a full Redis allows that."""
    cutoff, storage = time.time() - days * _DAY, database.storage
    expired = set(await storage.keys(layout.EXPIRED))
    for entry in (await database.all(layout.RUNS, v1.Run)).values():
        if entry.id not in expired and entry.create_time.seconds <= cutoff:
            await database.change(entry.id, partial(_expire_run, storage, entry.id, cutoff))
    for entry in (await database.all(layout.VERIFICATIONS, v1.Run)).values():
        if entry.create_time.seconds <= cutoff:
            cells = await _cells_of(storage, layout.run(entry.id)[0], *_work_of(entry.id))
            await storage.commit(
                {}, dict.fromkeys([*cells, (layout.ACTIVE, entry.id), (layout.VERIFICATIONS, entry.id)])
            )
    first_day = f"{datetime.fromtimestamp(max(0, cutoff), UTC):%Y-%m-%d}"
    await _forget(storage, layout.DAYS, lambda day, _: day < first_day)
    await _forget(storage, layout.EVENTS, lambda _, seen: float(seen) <= cutoff)
    await _forget(storage, layout.SUBMISSIONS, lambda _, seen: float(seen) <= cutoff)
    await _forget(storage, layout.ENVIRONMENT_LEASES, lambda _, lease: unpack(lease, v1.Lease).expires <= cutoff)
    await _forget(storage, layout.CREDENTIALS, lambda _, stored: _is_ended_session(unpack(stored, v1.Credential)))
    for name in await storage.keys(layout.LEADS):
        await database.change(name, partial(backlog.expire, name, cutoff))
    for run_id in await storage.keys(layout.ACTIVE):
        await database.change(run_id, partial(_fail_if_abandoned, run_id, min(cutoff, time.time() - _DAY)))


async def _expire_run(storage: Storage, run_id: str, cutoff: float, transaction: Transaction) -> None:
    run = await read_run(transaction, run_id)
    if run.state == v1.RUN_STATE_RUNNING or run.update_time.seconds > cutoff:
        return
    # Only this run's own version, and those made from it, can cite its tasks.
    version = await transaction.peek(layout.version(run.name, run.version), v1.Playbook)
    cited = {task for bullet in [*version.bullets, *version.pending] for task in bullet.sources}
    stages = (v1.STAGE_SOLVE, v1.STAGE_VALIDATE, v1.STAGE_REFLECT)
    kept = {layout.record(keys.for_task(task, stage)) for task in filter(keys.is_task, cited) for stage in stages}
    kept |= {layout.record(study) for study in filter(None, map(keys.study_of, cited))}
    kept.add(layout.record(keys.survey(run.id)))
    cells = await _cells_of(storage, *_work_of(run.id)) - kept
    cells |= {place(run.id) for place in (layout.draft, layout.reservations, layout.submitted, layout.offered)}
    transaction.writes |= dict.fromkeys(cells) | {(layout.EXPIRED, run.id): b""}
    log.info("expired old records", run=run.id, count=len(cells))


async def _fail_if_abandoned(run_id: str, cutoff: float, transaction: Transaction) -> None:
    """Such as one whose command was killed. It then expires in its turn."""
    ledger = await Ledger.open(transaction, run_id)
    if ledger.run.state == v1.RUN_STATE_RUNNING and ledger.run.update_time.seconds <= cutoff:
        await ledger.set_state(v1.RUN_STATE_FAILED, "It made no progress for PREPING_RETENTION_DAYS.")
        ledger.save()


async def _forget(storage: Storage, bucket: str, is_old: Callable[[str, bytes], bool]) -> None:
    old = {(bucket, key): value for key, value in (await storage.read_bucket(bucket)).items() if is_old(key, value)}
    if old and await storage.commit(old, dict.fromkeys(old)):
        log.info("forgot old ids", kind=bucket, count=len(old))


def _is_ended_session(credential: v1.Credential) -> bool:
    return credential.is_session and credentials.has_expired(credential)


def _work_of(run_id: str) -> tuple[str, ...]:
    return layout.records(run_id), layout.charges(run_id), layout.leases(run_id)


async def _cells_of(storage: Storage, *buckets: str) -> set[Cell]:
    return {(bucket, key) for bucket in buckets for key in await storage.keys(bucket)}
