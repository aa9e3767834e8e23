"""Draws a recipe from an admitted trajectory: replayed, cut to the calls that matter, and titled by its result."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from preping import units, v1
from preping.playbook.verification import MAX_RESULT, steady
from preping.text import leaves, numbers, particulars, shorten, to_json, vocabulary
from preping.tools import arguments_of, render_call

Replay = Callable[[Sequence[v1.Step]], Awaitable[list[v1.Step]]]

MAX_TITLE = 90

_MAX_CALLS = 8


@dataclass
class Reduction:
    """Calls that work in a fresh episode, and what was found by leaving some out."""

    steps: list[v1.Step]
    # A call that was left out, and the later one that then failed.
    preconditions: list[tuple[v1.Step, v1.Step]] = field(default_factory=list)
    # A call as it was first made, in which unit, and the same call once corrected.
    rescaled: list[tuple[v1.Step, units.Rescaling, v1.Step]] = field(default_factory=list)


async def reduce(replay: Replay, episode: v1.Episode, writers: Collection[str]) -> Reduction | None:
    steps = await replay(_calls_up_to_goal(episode, writers))
    if not steps or steps[-1].failed:
        return None
    reduction = Reduction(steps)
    for place in reversed(range(len(steps) - 1)):
        await _try_without(replay, reduction, place, episode.task)
    for rescaling in units.rescalings(reduction.steps[-1]):
        await _confirm_unit(replay, reduction, rescaling, episode.task)
    return reduction


def as_bullet(reduction: Reduction, task: v1.Task) -> v1.Bullet:
    steps, goal = reduction.steps, reduction.steps[-1]
    recipe = v1.Recipe(title=shorten(goal.result, MAX_TITLE) or "(no output)", steps=steps)
    for step in recipe.steps:
        step.result = shorten(step.result, MAX_RESULT)
    shown = vocabulary(" ".join(f"{step.arguments_json} {step.result}" for step in steps))
    if goal.tool in task.tools and particulars(task.instruction) <= shown and not _invents_a_number(reduction, task):
        recipe.request = task.instruction
    return v1.Bullet(
        section=v1.SECTION_CODE_SNIPPETS,
        content=f"{', then '.join(f'`{render_call(step)}`' for step in steps)} gave: {recipe.title}",
        tools=dict.fromkeys(step.tool for step in steps),
        recipe=recipe,
        subject=f"recipe {' '.join(step.tool for step in steps)}",
    )


def supplied(supplier: v1.Step, later: v1.Step, task: v1.Task) -> list[str]:
    """The later call's parameters whose values came from the supplier's result, and not from the task."""
    offered = vocabulary(supplier.result) - vocabulary(f"{task.instruction} {supplier.arguments_json}")
    values = (
        (name, vocabulary(str(value))) for name, value in leaves(arguments_of(later)) if type(value) in (str, int)
    )
    return list(dict.fromkeys(name for name, value in values if len(value) == 1 and value <= offered))


def _invents_a_number(reduction: Reduction, task: v1.Task) -> bool:
    *earlier, goal = reduction.steps
    given = numbers(" ".join([task.instruction, *(step.result for step in earlier)]))
    rescaled = {rescaling.parameter for _, rescaling, _ in reduction.rescaled}
    return any(
        type(value) in (int, float) and value not in given and name not in rescaled
        for name, value in leaves(arguments_of(goal))
    )


def _calls_up_to_goal(episode: v1.Episode, writers: Collection[str]) -> list[v1.Step]:
    """A recipe has one purpose: an example with two teaches an agent to add the second unasked."""
    worked = [step for step in episode.trajectory.steps if not step.failed]
    asked = [step for step in worked if step.tool in episode.task.tools] or worked
    goal = ([step for step in asked if step.tool in writers and arguments_of(step)] or asked)[-1]
    earlier = worked[: max(place for place, step in enumerate(worked) if step is goal)]
    distinct = {render_call(step): step for step in earlier if render_call(step) != render_call(goal)}
    return [*list(distinct.values())[1 - _MAX_CALLS :], goal]


async def _try_without(replay: Replay, reduction: Reduction, place: int, task: v1.Task) -> None:
    call, rest = reduction.steps[place], reduction.steps[place + 1 :]
    if any(supplied(call, later, task) for later in rest):
        return
    shorter = await replay([*reduction.steps[:place], *rest])
    if shorter[-1].failed:
        reduction.preconditions.append((call, shorter[-1]))
    elif steady(shorter[-1].result) == steady(rest[-1].result):
        reduction.steps = shorter


async def _confirm_unit(replay: Replay, reduction: Reduction, rescaling: units.Rescaling, task: v1.Task) -> None:
    """One pair of numbers may be a coincidence. A second value that scales the same way is not."""
    *before, goal = reduction.steps
    misread = rescaling.passed in numbers(task.instruction)
    value = round(rescaling.passed * rescaling.factor if misread else rescaling.passed * 2, 6)
    arguments = arguments_of(goal) | {rescaling.parameter: int(value) if value == int(value) else value}
    again = await replay([*before, v1.Step(tool=goal.tool, arguments_json=to_json(arguments))])
    if any(
        (each.parameter, each.factor) == (rescaling.parameter, rescaling.factor) for each in units.rescalings(again[-1])
    ):
        reduction.rescaled.append((goal, rescaling, again[-1]))
        if misread:
            reduction.steps = again
