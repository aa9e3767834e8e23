"""Small changes to a playbook. Nothing here rewrites one."""

import hashlib
from collections.abc import Iterable

from preping import v1
from preping.config.run import PlaybookSettings
from preping.playbook.render import HEADINGS
from preping.playbook.similarity import same_lesson
from preping.playbook.size import within

MAX_BULLET_CHARACTERS = 1200

WRITES = (v1.OPERATION_KIND_ADD, v1.OPERATION_KIND_UPDATE)
_REWRITES = (v1.OPERATION_KIND_UPDATE, v1.OPERATION_KIND_RETIRE)


def apply(
    playbook: v1.Playbook, operations: Iterable[v1.Operation], settings: PlaybookSettings
) -> tuple[v1.Playbook, int]:
    """The changed playbook, and how many operations were dropped as invalid."""
    changed = v1.Playbook()
    changed.CopyFrom(playbook)
    dropped = 0
    for operation in operations:
        if is_valid(operation, changed, settings):
            _apply_one(changed, operation, settings)
        elif operation.kind in WRITES + _REWRITES:
            dropped += 1
    return within(changed, settings.max_tokens), dropped


def is_valid(operation: v1.Operation, playbook: v1.Playbook, settings: PlaybookSettings) -> bool:
    kind, change = operation.kind, operation.bullet
    if kind in WRITES and not 0 < len(change.content.strip()) <= MAX_BULLET_CHARACTERS:
        return False
    if kind == v1.OPERATION_KIND_ADD:
        return change.section in HEADINGS
    if kind == v1.OPERATION_KIND_UNSPECIFIED or (settings.add_only and kind in _REWRITES):
        return False
    return find(playbook, change.id) is not None


def find(playbook: v1.Playbook, bullet_id: str) -> v1.Bullet | None:
    return next((bullet for bullet in playbook.bullets if bullet.id == bullet_id), None)


def extend_unique(target: v1.Bullet, source: v1.Bullet) -> None:
    target.sources[:] = list(dict.fromkeys([*target.sources, *source.sources]))
    target.tools[:] = list(dict.fromkeys([*target.tools, *source.tools]))


def _apply_one(playbook: v1.Playbook, operation: v1.Operation, settings: PlaybookSettings) -> None:
    change = operation.bullet
    target = find(playbook, change.id)
    if operation.kind == v1.OPERATION_KIND_ADD:
        _add(playbook, change, settings)
    elif target is None:
        return
    elif operation.kind == v1.OPERATION_KIND_UPDATE:
        _update(target, change)
    elif operation.kind == v1.OPERATION_KIND_RETIRE:
        playbook.bullets.remove(target)
    elif operation.kind == v1.OPERATION_KIND_TAG_HELPFUL:
        target.helpful += 1
    elif operation.kind == v1.OPERATION_KIND_TAG_HARMFUL:
        target.harmful += 1


def _add(playbook: v1.Playbook, change: v1.Bullet, settings: PlaybookSettings) -> None:
    twin = next((bullet for bullet in playbook.bullets if settings.merge and same_lesson(bullet, change)), None)
    if twin is None:
        twin = playbook.bullets.add(id=_new_id(playbook, change), section=change.section)
        _update(twin, change)
    elif change.recipe.request and not twin.recipe.request:
        _update(twin, change)
    else:
        extend_unique(twin, change)


def _update(target: v1.Bullet, change: v1.Bullet) -> None:
    content = change.content.strip()
    if content != target.content:
        # The harm was counted against words that are now gone.
        target.content, target.harmful = content, 0
        target.ClearField("recipe")
    if change.HasField("recipe"):
        target.recipe.CopyFrom(change.recipe)
    target.subject = change.subject or target.subject
    if change.section in HEADINGS:
        target.section = change.section
    if change.tools:
        target.ClearField("tools")
    extend_unique(target, change)


def _new_id(playbook: v1.Playbook, change: v1.Bullet) -> str:
    """Drawn from where the bullet came from, so that drafts which meet later do not hand out the same id."""
    digest = hashlib.sha256(repr((list(change.sources), change.content)).encode())
    while find(playbook, bullet_id := f"b{digest.hexdigest()[:6]}"):
        digest.update(b"again")
    return bullet_id
