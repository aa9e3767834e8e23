"""What promoting a held version would change, and what becomes of it when some of that is rejected."""

from collections.abc import Sequence

from preping import v1
from preping.config.run import PlaybookSettings, RunSettings
from preping.errors import InvalidRequestError
from preping.playbook.difference import Difference
from preping.playbook.operations import twin_of
from preping.playbook.rebase import rebase
from preping.playbook.size import is_locked, with_bullets, within
from preping.text import shorten
from preping_memory_store import audit
from preping_memory_store.playbooks import versions
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction

_MAX_REASON = 1000
_MAX_BANNED = 1000


async def changes_in(transaction: Transaction, head: v1.PlaybookHead, held: v1.Playbook) -> list[v1.ProposedChange]:
    live = await versions.read_or_blank(transaction, head.name, head.live)
    return _changes(live, await without_banned(transaction, live, await _replayed(transaction, held, live)))


async def promote(
    transaction: Transaction,
    head: v1.PlaybookHead,
    held: v1.Playbook,
    rejected: Sequence[v1.ProposedChange] = (),
    why: str = "",
) -> None:
    live = await versions.read_or_blank(transaction, head.name, head.live)
    replayed = await _replayed(transaction, held, live)
    result = _undone(await without_banned(transaction, live, replayed), rejected)
    await _settle(transaction, held, rejected=result is not replayed)
    if result is held:
        await versions.make_live(transaction, head.name, held.version)
    else:
        result.note = f"version {held.version}, " + (
            f"replayed on {live.version}" if result is replayed else "reviewed"
        )
        result.hold, why = "", f"{result.note}. {why}"
        await versions.add(transaction, result)
    await audit.record(transaction, head.name, "promote", why, version=result.version)


async def decide(transaction: Transaction, head: v1.PlaybookHead, held: v1.Playbook, request: v1.ReviewRequest) -> None:
    changes = {change.bullet_id: change for change in await changes_in(transaction, head, held)}
    if unknown := {each.bullet_id for each in request.decisions} - changes.keys():
        raise InvalidRequestError(f"Version {held.version} changes no bullet {min(unknown)[:40]!r}.")
    reasons = {each.bullet_id: (each.reason or request.reason).strip() for each in request.decisions if each.reject}
    if not all(
        0 < len(reason) <= _MAX_REASON for reason in (*reasons.values(), *[request.reason.strip()] * request.discard)
    ):
        raise InvalidRequestError(f"A rejection needs a reason, of up to {_MAX_REASON:,} characters.")
    for bullet_id, reason in reasons.items():
        subject = changes[bullet_id].after.content or f"the removal of: {changes[bullet_id].before.content}"
        await audit.record(
            transaction, head.name, "reject", f"{shorten(subject, 300)} Reason: {reason}", version=held.version
        )
    rejected = [changes[bullet_id] for bullet_id in reasons]
    if request.discard or (changes and len(rejected) == len(changes)):
        await _settle(transaction, held, rejected=True)
        await audit.record(
            transaction, head.name, "reject", f"The whole version. {request.reason}", version=held.version
        )
    else:
        accepted = (f"{each.bullet_id}: {each.reason}" for each in request.decisions if each.reason and not each.reject)
        await promote(transaction, head, held, rejected, " ".join([request.reason, *accepted]))
    await _ban(transaction, head.name, [change.after for change in rejected if change.HasField("after")])


async def banned(transaction: Transaction, name: str) -> Sequence[v1.Bullet]:
    """Kept apart from the versions, because rejecting every change makes none, and a rollback must not lift a ban."""
    return (await transaction.get_or_empty((layout.REJECTED, name), v1.Playbook)).banned


async def without_banned(transaction: Transaction, live: v1.Playbook, draft: v1.Playbook) -> v1.Playbook:
    """For one that was begun before a reviewer rejected something in it."""
    if not (unwanted := await banned(transaction, draft.name)):
        return draft
    learned = (each for each in _changes(live, draft) if each.HasField("after") and not is_locked(each.after))
    return _undone(draft, [change for change in learned if twin_of(change.after, unwanted)])


async def _replayed(transaction: Transaction, held: v1.Playbook, live: v1.Playbook) -> v1.Playbook:
    if live.version in (0, held.live_then, held.parent):
        return held
    base = await versions.read_or_blank(transaction, held.name, held.live_then)
    run = await transaction.get(layout.run(held.run_id), v1.Run)
    settings = RunSettings.of(run).playbook if run else PlaybookSettings()
    return within(rebase(base, held, live, settings), settings.max_tokens)


def _changes(live: v1.Playbook, proposed: v1.Playbook) -> list[v1.ProposedChange]:
    return Difference.between(live, proposed).changes()


def _undone(playbook: v1.Playbook, changes: Sequence[v1.ProposedChange]) -> v1.Playbook:
    """The same object if there are none."""
    if not changes:
        return playbook
    bullets = {bullet.id: bullet for bullet in playbook.bullets} | {each.bullet_id: each.before for each in changes}
    return with_bullets(playbook, [bullet for bullet in bullets.values() if bullet.id])


async def _settle(transaction: Transaction, version: v1.Playbook, *, rejected: bool) -> None:
    """A held version that it was built on has been reviewed with it."""
    head = await versions.read_head(transaction, version.name)
    while version.version in head.held:
        head.held.remove(version.version)
        head.rejected.extend([version.version] * rejected)
        if version.parent in head.held:
            version = await versions.read(transaction, head.name, version.parent)
    transaction.put((layout.HEADS, head.name), head)


async def _ban(transaction: Transaction, name: str, bullets: Sequence[v1.Bullet]) -> None:
    new = [
        v1.Bullet(section=each.section, content=each.content, tools=each.tools, subject=each.subject)
        for each in bullets
    ]
    if new:
        kept = [*await banned(transaction, name), *new][-_MAX_BANNED:]
        transaction.put((layout.REJECTED, name), v1.Playbook(banned=kept))
