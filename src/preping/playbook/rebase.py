"""Replays a draft's changes on a live version that moved while the run was going."""

from preping import v1
from preping.config.run import PlaybookSettings
from preping.playbook.operations import extend_unique, find
from preping.playbook.similarity import same_lesson
from preping.playbook.size import with_bullets, within


def rebase(base: v1.Playbook, draft: v1.Playbook, live: v1.Playbook, settings: PlaybookSettings) -> v1.Playbook:
    """Where both sides rewrote a bullet, the live wording stays. What live retired stays retired."""
    retired = {bullet.id for bullet in base.bullets} - {bullet.id for bullet in draft.bullets}
    merged = with_bullets(live, [bullet for bullet in live.bullets if bullet.id not in retired])
    for bullet in draft.bullets:
        before, current = find(base, bullet.id), find(merged, bullet.id)
        if before is not None and current is not None:
            _carry_over(before, bullet, current)
        elif before is None:
            twins = (other for other in merged.bullets if settings.merge and same_lesson(other, bullet))
            if twin := current or next(twins, None):
                extend_unique(twin, bullet)
            else:
                merged.bullets.append(bullet)
    return within(merged, settings.max_tokens)


def _carry_over(before: v1.Bullet, after: v1.Bullet, current: v1.Bullet) -> None:
    helpful = current.helpful + after.helpful - before.helpful
    harmful = max(0, current.harmful + after.harmful - before.harmful)
    if current.content == before.content:
        theirs = v1.Bullet(sources=current.sources)
        current.CopyFrom(after)
        extend_unique(current, theirs)
    else:
        extend_unique(current, v1.Bullet(sources=after.sources))
    current.helpful, current.harmful = helpful, harmful
