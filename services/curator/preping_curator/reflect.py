"""Step 5 of the method, first half: what one admitted episode teaches."""

from collections.abc import Sequence

from pydantic import BaseModel

from preping import v1
from preping.models.prompting import PLAYBOOK_SHARE, Prompts
from preping.models.replies import Schema, Text
from preping.models.session import Models
from preping.playbook.size import with_bullets, within
from preping.text import particulars, vocabulary

PROMPTS = Prompts("preping_curator")

_TAGS = {"helpful": v1.OPERATION_KIND_TAG_HELPFUL, "harmful": v1.OPERATION_KIND_TAG_HARMFUL}


class Tag(BaseModel):
    id: Text
    tag: Text


class Reflection(BaseModel):
    error: Text = ""
    root_cause: Text = ""
    correct_approach: Text = ""
    key_insight: Text
    tags: list[Tag] = []


async def reflect(
    models: Models, episode: v1.Episode, playbook: v1.Playbook, tools: Sequence[v1.Tool], findings: Sequence[v1.Bullet]
) -> v1.Lesson:
    """The lesson's operations are its tags. `findings` are what replay has already established."""
    model, steps = models["reflector"], episode.trajectory.steps
    if model.small and not _has_unexplained_recovery(steps, findings):
        return v1.Lesson()  # Asked about anything else, a small model makes a rule up.
    used = {step.tool for step in steps}
    shown = within(playbook, int(model.context * PLAYBOOK_SHARE))
    narrowed: dict[str, Schema] = {"tag": {"enum": [*_TAGS, "neutral"]}}
    if model.small:
        shown = with_bullets(shown, [bullet for bullet in shown.bullets if set(bullet.tools) <= used][:2])
        ids = [bullet.id for bullet in shown.bullets]
        narrowed |= {"tags": {"maxItems": len(ids)}} | ({"id": {"enum": ids}} if ids else {})
    prompt = PROMPTS.chat(
        "reflector",
        model,
        episode=episode,
        bullets=shown.bullets,
        left_out=len(playbook.bullets) - len(shown.bullets),
        tools=[tool for tool in tools if tool.name in used],
        findings=[bullet for bullet in findings if not bullet.HasField("recipe")],
    )
    reply = await models.ask("reflector", prompt, Reflection, narrowed)
    if model.small and not _is_grounded(reply.key_insight, steps):
        reply.key_insight = ""
    tags = {tag.id: _TAGS.get(tag.tag.lower()) for tag in reply.tags}
    tagged = [(tags.get(bullet.id), v1.Bullet(id=bullet.id)) for bullet in shown.bullets]
    return v1.Lesson(
        reflection=v1.Reflection(**reply.model_dump(exclude={"tags"})),
        operations=[v1.Operation(kind=kind, bullet=bullet) for kind, bullet in tagged if kind],
    )


def _has_unexplained_recovery(steps: Sequence[v1.Step], findings: Sequence[v1.Bullet]) -> bool:
    explained = {
        bullet.tools[-1] for bullet in findings if len(bullet.tools) > 1 or bullet.subject.startswith("rejection")
    }
    return bool(
        {step.tool for step in steps if step.failed} & {step.tool for step in steps if not step.failed} - explained
    )


def _is_grounded(insight: str, steps: Sequence[v1.Step]) -> bool:
    """It names a tool that was called, and nothing that the steps do not show."""
    shown = vocabulary(" ".join(f"{step.tool} {step.arguments_json} {step.result}" for step in steps))
    return any(step.tool in insight for step in steps) and particulars(insight) <= shown


async def read_docs(models: Models, tools: Sequence[v1.Tool]) -> v1.Lesson:
    """The baseline that executes nothing."""
    prompt = PROMPTS.chat("reader", models["reflector"], tools=tools)
    reply = await models.ask("reflector", prompt, Reflection, {"tags": {"maxItems": 0}})
    return v1.Lesson(reflection=v1.Reflection(**reply.model_dump(exclude={"tags"})))
