"""Step 2 of the method: carry out a task with real tool calls."""

from collections.abc import Sequence

from preping import v1
from preping.models.prompting import DOCS_SHARE, Prompt, Prompts
from preping.models.session import Models
from preping.tools import group_around
from preping_solver.briefing import brief
from preping_solver.coach import Coach
from preping_solver.dialogues import Dialogue
from preping_solver.dialogues.actions import ActionDialogue
from preping_solver.dialogues.native import NativeDialogue
from preping_solver.episode import Episode

PROMPTS = Prompts("preping_solver")


async def solve(
    models: Models,
    episode: Episode,
    task: v1.Task,
    playbook: v1.Playbook,
    max_steps: int,
    survey: v1.Survey | None = None,
    earlier: Sequence[v1.Episode] = (),
) -> v1.Trajectory:
    """Only practice comes with a survey, and only practice is coached. `earlier` are the conversation's other turns."""
    dialogue = _open_dialogue(models, episode, task, playbook, survey, earlier)
    steps: list[v1.Step] = []
    while len(steps) < max_steps:
        move = await dialogue.next_move(steps)
        if isinstance(move, str):
            return v1.Trajectory(steps=steps, answer=episode.mask.hide_all(move))
        steps += [await episode.call(call.tool, call.arguments_json) for call in move[: max_steps - len(steps)]]
    return v1.Trajectory(steps=steps)


def _open_dialogue(
    models: Models,
    episode: Episode,
    task: v1.Task,
    playbook: v1.Playbook,
    survey: v1.Survey | None,
    earlier: Sequence[v1.Episode],
) -> Dialogue:
    model = models["solver"]
    # A native tool costs its whole JSON Schema, about twice its rendered line.
    docs_budget = int(model.context * DOCS_SHARE) // (2 if model.native_tools else 1)
    callable_tools = [tool for tool in episode.toolset.tools if not tool.indirect]
    about = " ".join([*(turn.task.instruction for turn in earlier), task.instruction])
    tools = group_around(task.tools, callable_tools, docs_budget, brief=model.small, about=about)
    briefing = brief(playbook, task, model)

    def prompt(steps: Sequence[v1.Step]) -> Prompt:
        return PROMPTS.chat(
            "solver",
            model,
            native=model.native_tools,
            tools=tools,
            notes=episode.notes,
            manual=episode.toolset.manual,
            playbook=briefing,
            task=task,
            steps=steps,
            earlier=[] if model.native_tools else earlier,
        )

    if model.native_tools:
        return NativeDialogue(models, prompt([]), tools, earlier)
    return ActionDialogue(models, prompt, tools, Coach.of(task, tools, survey) if survey and model.small else None)
