"""A playbook's immutable versions, and the pointer to the live one."""

from preping import v1
from preping.errors import AccessError, NotFoundError, RefusedError
from preping.playbook import drift
from preping.playbook.difference import Difference
from preping.playbook.render import render
from preping.runtime.access import CALLER, ITSELF, Right, may
from preping.text import count_tokens
from preping_memory_store import audit
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction

_REMEMBERED = 100


async def read_head(transaction: Transaction, name: str) -> v1.PlaybookHead:
    return await transaction.get((layout.HEADS, name), v1.PlaybookHead) or v1.PlaybookHead(name=name)


async def read(transaction: Transaction, name: str, number: int) -> v1.Playbook:
    if (playbook := await transaction.get(layout.version(name, number), v1.Playbook)) is None:
        raise NotFoundError(f"The playbook {name[:80]!r} has no version {number}.")
    return playbook


async def read_or_blank(transaction: Transaction, name: str, number: int) -> v1.Playbook:
    return await read(transaction, name, number) if number else v1.Playbook(name=name)


async def read_live(transaction: Transaction, name: str) -> v1.Playbook:
    return await read_or_blank(transaction, name, (await read_head(transaction, name)).live)


def require_readable(head: v1.PlaybookHead, number: int) -> None:
    if (number in head.held or number in head.rejected) and not may(CALLER.get(), Right.REVIEW, head.name):
        raise AccessError(f"Version {number} of {head.name} has not passed review, so only a reviewer may read it.")


def summary_of(playbook: v1.Playbook) -> v1.VersionSummary:
    return v1.VersionSummary(
        version=playbook.version,
        create_time=playbook.create_time,
        bullets=len(playbook.bullets),
        pending=len(playbook.pending),
        note=playbook.note,
        hold=playbook.hold,
    )


async def add(transaction: Transaction, playbook: v1.Playbook, *, held: bool = False) -> int:
    """Stores it as the next version, made from the one whose number it has, and makes it live unless it is held."""
    head = await read_head(transaction, playbook.name)
    head.latest += 1
    playbook.parent, playbook.live_then, playbook.version = playbook.version, head.live, head.latest
    playbook.create_time.GetCurrentTime()
    head.held.extend([playbook.version] * held)
    transaction.put(layout.version(playbook.name, playbook.version), playbook)
    transaction.put(layout.summary(playbook.name, playbook.version), summary_of(playbook))
    transaction.put((layout.HEADS, playbook.name), head)
    if not held:
        await make_live(transaction, playbook.name, playbook.version)
    return playbook.version


async def make_live(transaction: Transaction, name: str, number: int) -> None:
    head = await read_head(transaction, name)
    if head.live not in (0, number):
        head.earlier[:] = [*head.earlier, head.live][-_REMEMBERED:]
    await _point(transaction, head, number)


async def roll_back(transaction: Transaction, name: str) -> None:
    head = await read_head(transaction, name)
    if not head.earlier:
        raise RefusedError(f"No version of {name[:80]!r} was live before this one. `preping versions` lists them all.")
    await _point(transaction, head, head.earlier.pop())


async def archive(transaction: Transaction, name: str) -> None:
    if (head := await read_head(transaction, name)).live:
        head.archived, head.live, head.bullets, head.tokens = head.live, 0, 0, 0
        head.checked = head.observed = 0
        transaction.put((layout.HEADS, name), head)
        await audit.record(transaction, name, "archive", "its tool server was removed", version=head.archived)


async def unarchive(transaction: Transaction, name: str) -> None:
    if (head := await read_head(transaction, name)).archived:
        await _point(transaction, head, head.archived)
        await audit.record(transaction, name, "unarchive", "its tool server is back", version=head.live)


async def follow_tools(transaction: Transaction, name: str, toolset: v1.Toolset) -> v1.Playbook:
    """Stops serving what a confirmed tool list outdates, serves what it brings back, and returns what is live."""
    live = await read_live(transaction, name)
    followed = drift.follow(live, toolset)
    if not (live.tools or live.withdrawn) or followed.tools == live.tools:
        return live
    change = Difference.between(live, followed)
    followed.note, followed.hold = f"the tools changed; {len(change.removed)} bullets withdrawn", ""
    followed.note += f", and {len(change.added)} reinstated" if change.added else ""
    action = "reinstate" if change.added and not change.removed else "withdraw"
    number = await add(transaction, followed)
    await audit.record(transaction, name, action, followed.note, version=number, actor=ITSELF.name)
    return followed


async def _point(transaction: Transaction, head: v1.PlaybookHead, number: int) -> None:
    playbook = await read(transaction, head.name, number)
    head.live, head.bullets, head.tokens = number, len(playbook.bullets), count_tokens(render(playbook))
    evidence = [bullet.evidence for bullet in playbook.bullets]
    head.checked, head.observed = evidence.count(v1.EVIDENCE_KIND_CHECKED), evidence.count(v1.EVIDENCE_KIND_OBSERVED)
    head.held[:], head.archived = [held for held in head.held if held != number], 0
    transaction.put((layout.HEADS, head.name), head)
    # A rule that has been removed or reworded fails no longer, and one that stays does.
    if (last := await transaction.get_or_empty((layout.VERIFIED, head.name), v1.LastVerification)).failing:
        served = {(bullet.id, bullet.content) for bullet in playbook.bullets}
        for gone in [rule for rule in last.failing if (rule.id, rule.content) not in served]:
            last.failing.remove(gone)
        transaction.put((layout.VERIFIED, head.name), last)
