"""Draws a recipe from an admitted trajectory: replayed, cut to the calls that matter, and titled by its result."""

from collections.abc import Collection
from dataclasses import dataclass, field

from preping import units, v1
from preping.playbook.verification import MAX_RESULT, steady
from preping.text import leaves, numbers, particulars, shorten, to_json, vocabulary
from preping.tools import arguments_of, render_call
from preping_curator.measuring import Replay, find_unit

MAX_TITLE = 90

_MAX_CALLS = 8


@dataclass
class Reduction:
    """Calls that work in a fresh episode, and what was found by leaving some out."""

    steps: list[v1.Step]
    # A call that was left out, and the later one that then failed.
    preconditions: list[tuple[v1.Step, v1.Step]] = field(default_factory=list)
    # The goal's parameters that are in another unit than it reports, and what to multiply each by.
    rescaled: dict[str, float] = field(default_factory=dict)
    # The goal's parameters that it was first refused for, and the call with only that one wrong.
    rejected: dict[str, v1.Step] = field(default_factory=dict)


async def reduce(replay: Replay, episode: v1.Episode, writers: Collection[str]) -> Reduction | None:
    steps = await replay(_calls_up_to_goal(episode, writers))
    if not steps or steps[-1].failed:
        return None
    reduction = Reduction(steps)
    for place in reversed(range(len(steps) - 1)):
        await _try_without(replay, reduction, place, episode.task)
    await _settle_units(replay, reduction, episode.task)
    await _confirm_rejections(replay, reduction, episode)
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
    return any(
        type(value) in (int, float) and value not in given and name not in reduction.rescaled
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


async def _settle_units(replay: Replay, reduction: Reduction, task: v1.Task) -> None:
    """Where the goal passed a number as the task gave it, the recipe gets the number that the tool needs."""
    *before, goal = reduction.steps
    for name, value in units.unreported(goal).items():
        if found := await find_unit(replay, [*before, reduction.steps[-1]], name, value in numbers(task.instruction)):
            factor, reduction.steps = found
            reduction.rescaled[name] = factor


async def _confirm_rejections(replay: Replay, reduction: Reduction, episode: v1.Episode) -> None:
    """For each argument that changed after an error: does the old one alone bring the error back?"""
    *before, goal = reduction.steps
    failures = [
        step for step in episode.trajectory.steps if step.tool == goal.tool and step.failed and not step.refused
    ]
    right, wrong = arguments_of(goal), arguments_of(failures[0] if failures else goal)
    explained = {*reduction.rescaled, *(name for step in before for name in supplied(step, goal, episode.task))}
    for name in sorted(name for name in {*right, *wrong} - explained if right.get(name) != wrong.get(name)):
        arguments = {key: value for key, value in right.items() if key != name} | (
            {name: wrong[name]} if name in wrong else {}
        )
        attempt = (await replay([*before, v1.Step(tool=goal.tool, arguments_json=to_json(arguments))]))[-1]
        if attempt.failed and attempt.tool == goal.tool:
            reduction.rejected[name] = attempt
