"""Step 5 of the method, first half: what one admitted episode teaches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel

from preping import v1
from preping.config.run import PlaybookSettings
from preping.models.prompting import PLAYBOOK_SHARE, Prompts
from preping.models.replies import OPTIONAL, Schema, Text
from preping.models.session import Models
from preping.playbook.size import within
from preping.tools import tools_called
from preping_curator.recipes import Replay, reduce

PROMPTS = Prompts("preping_curator")

_KINDS = {"helpful": v1.OPERATION_KIND_TAG_HELPFUL, "harmful": v1.OPERATION_KIND_TAG_HARMFUL}
TAGS: dict[str, Schema] = {"tag": {"enum": [*_KINDS, "neutral"]}}


class Tag(BaseModel):
    id: Text
    tag: Text


class Reflection(BaseModel):
    error: Text = ""
    root_cause: Text = ""
    correct_approach: Text = ""
    key_insight: Text
    more_insights: Annotated[list[Text], OPTIONAL] = []
    tags: list[Tag] = []


@dataclass(frozen=True)
class Material:
    """What one lesson is drawn from."""

    episode: v1.Episode
    playbook: v1.Playbook
    survey: v1.Survey
    settings: PlaybookSettings


async def learn(models: Models, replay: Replay, material: Material) -> v1.Lesson:
    """The reflection, and beside it a replay as evidence for the curator."""
    reduction = await reduce(replay, material.episode, material.survey) if material.settings.recipes else None
    lesson = await reflect(models, material)
    if reduction:
        lesson.replay.extend(reduction.steps)
        lesson.omissions.extend(reduction.omissions)
    return lesson


async def reflect(models: Models, material: Material) -> v1.Lesson:
    shown = within(material.playbook, int(models["reflector"].context * PLAYBOOK_SHARE)).bullets
    toolset, used = material.survey.toolset, tools_called(material.episode.trajectory.steps)
    prompt = PROMPTS.chat(
        "reflector",
        episode=material.episode,
        bullets=shown,
        left_out=len(material.playbook.bullets) - len(shown),
        tools=[tool for tool in toolset.tools if tool.name in used],
        manual=toolset.manual,
    )
    return as_lesson(await models.ask("reflector", prompt, Reflection, TAGS), material.episode, shown)


def as_lesson(reply: Reflection, episode: v1.Episode, shown: Sequence[v1.Bullet]) -> v1.Lesson:
    """Its operations are its tags."""
    tags = {tag.id: _KINDS.get(tag.tag.lower()) for tag in reply.tags}
    tagged = [(tags[each.id], v1.Bullet(id=each.id, sources=[episode.task.id])) for each in shown if each.id in tags]
    return v1.Lesson(
        reflection=v1.Reflection(**reply.model_dump(exclude={"tags"})),
        operations=[v1.Operation(kind=kind, bullet=bullet) for kind, bullet in tagged if kind],
        tools=dict.fromkeys(tools_called(episode.trajectory.steps)),
    )


async def read_docs(models: Models, tools: Sequence[v1.Tool]) -> v1.Lesson:
    """The baseline that executes nothing."""
    prompt = PROMPTS.chat("reader", tools=tools)
    reply = await models.ask("reflector", prompt, Reflection, {"tags": {"maxItems": 0}})
    return v1.Lesson(
        reflection=v1.Reflection(**reply.model_dump(exclude={"tags"})), tools=[tool.name for tool in tools]
    )
