"""Step 5 of the method, second half: turn a batch of lessons into small changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from preping import credentials, v1
from preping.config.run import PlaybookSettings
from preping.models.prompting import PLAYBOOK_SHARE
from preping.models.replies import Schema, Text
from preping.models.session import Models
from preping.playbook import operations
from preping.playbook.render import SECTIONS
from preping.playbook.size import is_locked, with_bullets, within
from preping.text import words
from preping_curator.doubts import doubt
from preping_curator.reflect import PROMPTS

_KINDS = {"add": v1.OPERATION_KIND_ADD, "update": v1.OPERATION_KIND_UPDATE, "retire": v1.OPERATION_KIND_RETIRE}


class Change(BaseModel):
    op: Text = ""
    id: Text = ""
    section: Text = ""
    content: Text = ""
    tools: list[Text] | None = None
    sources: list[Text] | None = None


class Changes(BaseModel):
    operations: list[Change]


@dataclass(frozen=True)
class Curation:
    operations: list[v1.Operation]
    dropped: int = 0


def batch_size(models: Models) -> int:
    """As many lessons as the context holds with every key insight whole."""
    return max(1, min(25, models["curator"].context // 4000))


async def curate(
    models: Models,
    playbook: v1.Playbook,
    lessons: Mapping[str, v1.Lesson],
    toolset: v1.Toolset,
    settings: PlaybookSettings,
) -> Curation:
    settled = [operation for lesson in lessons.values() for operation in lesson.operations]
    _mark_doubts(settled, toolset)
    if models["curator"].small and not any(lesson.reflection.key_insight for lesson in lessons.values()):
        return Curation(settled)
    playbook, _ = operations.apply(playbook, settled, settings)
    changes = await _ask(models.about(*lessons), playbook, lessons, settings)
    drafted = [_operation(change, lessons, {tool.name for tool in toolset.tools}) for change in changes]
    valid = [each for each in drafted if each and operations.is_valid(each, playbook, settings)]
    _mark_doubts(valid, toolset)
    return Curation(settled + valid, dropped=len(changes) - len(valid))


def _mark_doubts(changes: list[v1.Operation], toolset: v1.Toolset) -> None:
    for change in (change for change in changes if change.kind in operations.WRITES):
        change.bullet.doubt = doubt(change.bullet, toolset)


async def _ask(
    models: Models, playbook: v1.Playbook, lessons: Mapping[str, v1.Lesson], settings: PlaybookSettings
) -> list[Change]:
    model = models["curator"]
    shown = within(playbook, int(model.context * PLAYBOOK_SHARE))
    add_only = settings.add_only or model.small
    narrowed: dict[str, Schema] = {
        "op": {"enum": ["add"] if add_only else list(_KINDS)},
        "section": {"enum": list(SECTIONS)},
    }
    if model.small:
        # It garbles what it rewrites, so it only chooses among the insights and files them.
        shown = with_bullets(shown, [])
        insights = [lesson.reflection.key_insight for lesson in lessons.values() if lesson.reflection.key_insight]
        narrowed |= {
            "operations": {"maxItems": len(insights)},
            "id": {"const": ""},
            "section": {"enum": ["strategies", "pitfalls", "apis"]},
            "content": {"enum": insights},
            "tools": {"maxItems": 0},
            "sources": {"maxItems": 0},
        }
    left_out = len(playbook.bullets) - len(shown.bullets)
    prompt = PROMPTS.chat(
        "curator",
        model,
        bullets=shown.bullets,
        left_out=left_out,
        lessons=lessons,
        add_only=add_only,
        locked=[bullet.id for bullet in shown.bullets if is_locked(bullet)],
        banned=playbook.banned,
        tentative=[bullet for bullet in playbook.pending if bullet.doubt == operations.TENTATIVE],
    )
    return (await models.ask("curator", prompt, Changes, narrowed)).operations


def _operation(change: Change, lessons: Mapping[str, v1.Lesson], tools: Collection[str]) -> v1.Operation | None:
    """None if it names a tool that does not exist, or cannot be traced to a task in the batch."""
    copied_from = [task for task, lesson in lessons.items() if lesson.reflection.key_insight == change.content != ""]
    sources = [task for task in dict.fromkeys(change.sources or copied_from) if task in lessons]
    kind = _KINDS.get(change.op.lower())
    if not kind or not sources or not all(tool in tools for tool in change.tools or ()):
        return None
    bullet = v1.Bullet(
        id=change.id,
        section=SECTIONS.get(change.section.lower(), v1.SECTION_UNSPECIFIED),
        content=credentials.hide(change.content),
        tools=change.tools or [word for word in dict.fromkeys(words(change.content)) if word in tools],
        sources=sources,
    )
    return v1.Operation(kind=kind, bullet=bullet)
