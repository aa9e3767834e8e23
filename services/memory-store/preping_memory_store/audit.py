"""The audit log. An event is written in the transaction of the change that it tells of."""

from preping import v1
from preping.runtime.access import CALLER
from preping.text import printable, shorten
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

# In place of an environment's name, for the log of tokens and sign-ins.
ACCESS = ""

_MAX_DETAIL = 2000


async def record(
    transaction: Transaction,
    name: str,
    action: str,
    detail: str = "",
    *,
    version: int = 0,
    run_id: str = "",
    actor: str = "",
) -> None:
    last = await transaction.get_or_empty((layout.LAST_EVENTS, name), v1.Event)
    event = v1.Event(
        number=last.number + 1, actor=actor or CALLER.get().name, action=action, version=version, run_id=run_id
    )
    event.detail = shorten(printable(detail), _MAX_DETAIL)
    event.time.GetCurrentTime()
    transaction.put((layout.LAST_EVENTS, name), event)
    transaction.put(layout.event(name, event.number), event)


async def read(database: Database, name: str, count: int, before: int = 0) -> list[v1.Event]:
    """Newest first."""
    last = (await database.reader().get_or_empty((layout.LAST_EVENTS, name), v1.Event)).number
    newest = min(last, before - 1) if before else last
    return await database.many(
        [layout.event(name, number) for number in range(newest, max(0, newest - count), -1)], v1.Event
    )
