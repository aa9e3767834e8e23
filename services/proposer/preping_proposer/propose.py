"""Step 1 of the method: write an iteration's tasks from the documentation and proposer memory."""

import random
import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from preping import v1
from preping.gate import fate_name
from preping.models.prompting import DOCS_SHARE, Prompts
from preping.models.replies import Schema, Text
from preping.models.session import Models
from preping.tools import group_around, required_of
from preping_proposer.memory import Memory
from preping_proposer.novelty import is_repeat
from preping_proposer.samples import sample_for

PROMPTS = Prompts("preping_proposer")

_TASKS_PER_GROUP = 3
_MAX_TASKS_PER_CALL = 25


class Idea(BaseModel):
    instruction: Text
    tools: list[Text] = []


class Ideas(BaseModel):
    tasks: list[Idea] = Field(min_length=1)


async def propose(models: Models, survey: v1.Survey, memory: Memory, count: int, notes: str) -> v1.Proposal:
    proposal = v1.Proposal()
    names = {tool.name for tool in survey.toolset.tools}
    considered: list[v1.Task] = []
    while count > 0:
        group, wanted = _next_group(models, survey.toolset.tools, memory, considered, count)
        count -= wanted
        for idea in await _ask(models, survey, memory, group, wanted, proposal.tasks, notes):
            task = v1.Task(instruction=idea.instruction, tools=[tool for tool in idea.tools if tool in names])
            if task.instruction and not is_repeat(
                task, [*memory.outcomes, *(v1.Outcome(task=t) for t in proposal.tasks)]
            ):
                proposal.tasks.append(task)
            else:
                proposal.duplicates += 1
        considered.append(v1.Task(tools=[tool.name for tool in group]))
    return proposal


def _next_group(
    models: Models, tools: Sequence[v1.Tool], memory: Memory, considered: list[v1.Task], count: int
) -> tuple[list[v1.Tool], int]:
    """The tools to show in one request, and how many tasks to ask of it."""
    model = models["proposer"]
    if model.small:
        # In a batch, or with a choice of tools, a small model invents entities.
        return [memory.most_promising(tools, considered)], 1
    # By chance, or a tool that the model keeps passing over would draw every group.
    seed = random.choice(memory.least_practised(tools, considered))
    group = group_around([seed.name], tools, int(model.context * DOCS_SHARE))
    return group, min(count, _MAX_TASKS_PER_CALL if len(group) == len(tools) else _TASKS_PER_GROUP)


async def _ask(
    models: Models,
    survey: v1.Survey,
    memory: Memory,
    group: list[v1.Tool],
    wanted: int,
    planned: Sequence[v1.Task],
    notes: str,
) -> list[Idea]:
    model = models["proposer"]
    prompt = PROMPTS.chat(
        "proposer",
        model,
        tools=group,
        all_tools=len(survey.toolset.tools),
        notes=notes,
        survey=sample_for(group[0], survey.steps, len(memory.outcomes) + len(planned)) if model.small else survey.steps,
        memory=memory,
        fate=fate_name,
        planned=planned,
        # Asked for an id that it has not seen, a small model makes one up.
        required=[re.sub(r"(?<=.)(_id|Id)$", "", name) for name in required_of(group[0])],
        wanted=wanted,
    )
    narrowed: dict[str, Schema] = {"tasks": {"maxItems": wanted}}
    if model.small:
        narrowed["tools"] = {"items": {"const": group[0].name}, "minItems": 1, "maxItems": 1}
    return (await models.ask("proposer", prompt, Ideas, narrowed)).tasks[:wanted]
