"""Replays a draft's changes on a live version that moved while the run was going."""

from preping import v1
from preping.config.run import PlaybookSettings
from preping.playbook.editing import retract
from preping.playbook.operations import confirm, is_overruled, twin_of
from preping.playbook.size import is_locked, with_bullets


def rebase(base: v1.Playbook, draft: v1.Playbook, live: v1.Playbook, settings: PlaybookSettings) -> v1.Playbook:
    """Where both sides rewrote a bullet, the live wording stays. What live retired stays retired."""
    draft = with_bullets(draft, list(draft.bullets))
    retract(draft, live.retracted)
    retired = {bullet.id for bullet in base.bullets} - {bullet.id for bullet in draft.bullets}
    merged = with_bullets(live, [bullet for bullet in live.bullets if bullet.id not in retired or is_locked(bullet)])
    # What the draft learned about a tool that has changed since is out of date.
    stale = {name for name, _ in (_definitions(base) & _definitions(draft)) - _definitions(live) if live.tools}
    in_base, in_merged = ({bullet.id: bullet for bullet in each.bullets} for each in (base, merged))
    for bullet in draft.bullets:
        before, current = in_base.get(bullet.id), in_merged.get(bullet.id)
        if before is not None and current is not None:
            _carry_over(before, bullet, current)
        elif before is None and not is_overruled(bullet, merged) and stale.isdisjoint(bullet.tools):
            if twin := current or twin_of(bullet, merged.bullets if settings.merge else ()):
                confirm(twin, bullet)
            else:
                merged.bullets.append(bullet)
    known = [*base.pending, *merged.pending, *merged.banned]
    merged.pending.extend(bullet for bullet in draft.pending if not twin_of(bullet, known))
    if not stale:
        merged.ClearField("tools")
        merged.tools.extend(draft.tools)
        merged.ClearField("explored")
        merged.explored.extend(draft.explored)
        merged.unpractised[:] = draft.unpractised
    merged.run_id, merged.note, merged.hold = draft.run_id, draft.note, draft.hold
    merged.experiment |= draft.experiment
    merged.reset, merged.by_tool = draft.reset, draft.by_tool or live.by_tool
    return merged


def _definitions(playbook: v1.Playbook) -> set[tuple[str, str]]:
    return {(tool.name, tool.fingerprint) for tool in playbook.tools}


def _carry_over(before: v1.Bullet, after: v1.Bullet, current: v1.Bullet) -> None:
    helpful = current.helpful + after.helpful - before.helpful
    harmful = max(0, current.harmful + after.harmful - before.harmful)
    sources = list(dict.fromkeys([*current.sources, *after.sources]))
    if current.content == before.content and not is_locked(current):
        current.CopyFrom(after)
        current.pinned = False
    current.sources[:], current.helpful, current.harmful = sources, helpful, harmful
