"""Leads wait here, from their first report until a build that looked into them completes."""

from collections.abc import Callable, Sequence

from preping import v1
from preping.config.file import Config
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction
from preping_memory_store.use.masking import without_details

# Of those that recur, and as many of the rest, so that neither kind can crowd out the other.
_KEPT = 100


async def add(transaction: Transaction, config: Config, leads: Sequence[v1.Lead]) -> None:
    cell, online = (layout.LEADS, config.name), config.online
    known = {_identity(each.lead): each for each in (await transaction.get_for_update(cell, v1.Backlog)).entries}
    for lead in leads:
        entry = v1.Backlog.Entry(lead=lead)
        entry.lead.count += known.pop(_identity(lead), v1.Backlog.Entry()).lead.count
        entry.report_time.GetCurrentTime()
        known[_identity(lead)] = entry
    for recurs in (True, False):
        for key in [key for key, each in known.items() if (each.lead.count >= online.lead_count) == recurs][:-_KEPT]:
            del known[key]
    if not online.lead_details:  # They may have been allowed before.
        for entry in known.values():
            entry.lead.CopyFrom(without_details(entry.lead))
    transaction.put(cell, v1.Backlog(entries=known.values(), min_count=online.lead_count))


async def recurring(transaction: Transaction, config: Config) -> list[v1.Lead]:
    """Those that the configuration lets a build take now, commonest first."""
    online, backlog = config.online, await transaction.peek((layout.LEADS, config.name), v1.Backlog)
    leads = [each.lead for each in backlog.entries if online.leads and each.lead.count >= online.lead_count]
    return sorted(leads if online.lead_details else map(without_details, leads), key=lambda lead: -lead.count)


def count_recurring(backlog: v1.Backlog) -> int:
    return sum(each.lead.count >= backlog.min_count for each in backlog.entries)


async def use_up(transaction: Transaction, run: v1.Run) -> None:
    if shown := set(map(_identity, run.leads)):
        await _remove(transaction, run.name, lambda entry: _identity(entry.lead) in shown)


async def expire(name: str, cutoff: float, transaction: Transaction) -> None:
    await _remove(transaction, name, lambda entry: entry.report_time.seconds <= cutoff)


async def _remove(transaction: Transaction, name: str, goes: Callable[[v1.Backlog.Entry], bool]) -> None:
    backlog = await transaction.get_for_update(cell := (layout.LEADS, name), v1.Backlog)
    kept = [entry for entry in backlog.entries if not goes(entry)]
    transaction.put(cell, v1.Backlog(entries=kept, min_count=backlog.min_count))


def _identity(lead: v1.Lead) -> tuple[str, ...]:
    return lead.tool, *lead.arguments
