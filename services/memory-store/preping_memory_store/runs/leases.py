"""Who may do which work. A lease that has lapsed still counts until someone else takes it."""

import time

from preping import keys, v1
from preping.errors import LeaseLostError
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

SECONDS = 8.0


async def claim(ledger: Ledger, key: v1.Key, holder: str) -> v1.ClaimResponse:
    if key != keys.environment(key.run_id) and key not in map(guard_of, ledger.due()):
        return v1.ClaimResponse()
    cell = layout.lease(key, ledger.run.name)
    current = await ledger.transaction.get_or_empty(cell, v1.Lease)
    # While the storage was full its holder could not renew it, and may have a result waiting.
    is_excused = current.holder and ledger.transaction.was_full_within(SECONDS)
    if (is_live(current) or is_excused) and current.holder != holder:
        return v1.ClaimResponse()
    lease = v1.Lease(key=key, holder=holder, wrote=current.wrote, batch=current.batch, expires=time.time() + SECONDS)
    ledger.transaction.put(cell, lease)
    taken_over = current.holder not in ("", holder)
    return v1.ClaimResponse(lease=lease, run=ledger.run, lease_seconds=SECONDS, taken_over=taken_over)


async def renew(transaction: Transaction, run: v1.Run, lease: v1.Lease) -> None:
    current = await _held(transaction, run, lease)
    if run.state != v1.RUN_STATE_RUNNING:
        raise LeaseLostError(LeaseLostError.RUN_STOPPED)
    current.wrote |= lease.wrote
    current.batch[:] = lease.batch or list(current.batch)
    current.expires = time.time() + SECONDS
    transaction.put(layout.lease(lease.key, run.name), current)


async def release(transaction: Transaction, run: v1.Run, lease: v1.Lease) -> None:
    cell = layout.lease(lease.key, run.name)
    if (current := await _held(transaction, run, lease)).wrote or current.batch:
        transaction.put(cell, v1.Lease(key=lease.key, wrote=current.wrote, batch=current.batch))
    else:
        transaction.delete(cell)


async def redeem(transaction: Transaction, run: v1.Run, lease: v1.Lease) -> None:
    """Ends a lease in exchange for a write. This is the fence."""
    await _held(transaction, run, lease)
    transaction.delete(layout.lease(lease.key, run.name))


async def held_keys(database: Database, run_id: str) -> list[v1.Key]:
    return [lease.key for lease in (await database.all(layout.leases(run_id), v1.Lease)).values() if is_live(lease)]


def guard_of(key: v1.Key) -> v1.Key:
    """The key whose lease covers this work."""
    return keys.draft(key.run_id) if key.stage == v1.STAGE_CURATE else key


def is_live(lease: v1.Lease) -> bool:
    return lease.expires > time.time()


async def _held(transaction: Transaction, run: v1.Run, lease: v1.Lease) -> v1.Lease:
    current = await transaction.get(layout.lease(lease.key, run.name), v1.Lease)
    if current is None or not lease.holder or current.holder != lease.holder:
        raise LeaseLostError("The lease has passed to another holder.")
    return current
