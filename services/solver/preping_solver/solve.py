"""Step 2 of the method: carry out a task with real tool calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from preping import v1
from preping.config.model import ModelSettings
from preping.models.prompting import DOCS_SHARE, Prompt, Prompts
from preping.models.session import Models
from preping.tools import group_around
from preping_solver.briefing import brief, rules_about
from preping_solver.dialogues import Dialogue
from preping_solver.dialogues.actions import ActionDialogue
from preping_solver.dialogues.native import NativeDialogue
from preping_solver.dialogues.tool_search import SearchingDialogue, Toolbox
from preping_solver.session import Session

PROMPTS = Prompts("preping_solver")


@dataclass(frozen=True)
class Assignment:
    task: v1.Task
    max_steps: int
    playbook: v1.Playbook = field(default_factory=v1.Playbook)
    # Only practice comes with one: never a trial or an evaluation.
    survey: v1.Survey | None = None
    # The conversation's other turns.
    earlier: Sequence[v1.Episode] = ()
    # A trial or an evaluation stands for a real agent, which is sent every tool.
    all_tools: bool = True


async def solve(models: Models, session: Session, assignment: Assignment) -> v1.Trajectory:
    return await converse(_dialogue(models, session, assignment), session, assignment)


async def converse(dialogue: Dialogue, session: Session, assignment: Assignment) -> v1.Trajectory:
    steps: list[v1.Step] = []
    while (left := assignment.max_steps - len(steps)) > 0:
        move = await dialogue.next_move(steps)
        if isinstance(move, str):
            return v1.Trajectory(steps=steps, answer=session.mask.hide_all(move))
        steps += [await session.call(call.tool, call.arguments_json) for call in move[:left]]
    return v1.Trajectory(steps=steps)


def tools_for(model: ModelSettings, session: Session, assignment: Assignment, *, brief: bool = False) -> list[v1.Tool]:
    # A native tool costs its whole JSON Schema, about twice its rendered line.
    budget = int(model.context * DOCS_SHARE) // (2 if model.native_tools else 1)
    about = " ".join([*(turn.task.instruction for turn in assignment.earlier), assignment.task.instruction])
    return group_around(assignment.task.tools, _callable(session), budget, brief=brief, about=about)


def prompt_values(model: ModelSettings, session: Session, assignment: Assignment) -> dict[str, object]:
    return {
        "native": model.native_tools,
        "notes": session.notes,
        "manual": session.toolset.manual,
        "task": assignment.task,
        "earlier": [] if model.native_tools else assignment.earlier,
    }


def _dialogue(models: Models, session: Session, assignment: Assignment) -> Dialogue:
    model, tools = models["solver"], tools_for(models["solver"], session, assignment)

    def prompt_with(playbook: v1.Playbook) -> Callable[[Sequence[v1.Step]], Prompt]:
        values, briefing = prompt_values(model, session, assignment), brief(playbook, assignment.task, model)
        return lambda steps: PROMPTS.chat("solver", **values, tools=tools, playbook=briefing, steps=steps)

    if not model.native_tools:
        return ActionDialogue(models, prompt_with(assignment.playbook), tools)
    dialogue = NativeDialogue(models, prompt_with(assignment.playbook)([]), tools, assignment.earlier)
    if assignment.all_tools or not (toolbox := Toolbox(_callable(session), assignment.task)).saves_tokens:
        return dialogue
    return SearchingDialogue(dialogue, toolbox, lambda own: prompt_with(rules_about(assignment.playbook, own))([]))


def _callable(session: Session) -> list[v1.Tool]:
    return [tool for tool in session.toolset.tools if not tool.indirect]
