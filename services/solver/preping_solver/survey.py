"""A few read calls before the first proposal, so that the first tasks name real things."""

from contextlib import suppress
from dataclasses import replace

from preping import v1
from preping.errors import BudgetSpentError, TaskError
from preping.models.session import Models
from preping.tools import required_of
from preping_solver.episode import Episode
from preping_solver.solve import PROMPTS, solve

_MAX_FREE_CALLS = 6
_MAX_MODEL_STEPS = 5
_SMALL_MODEL_STEPS = 2
_ENOUGH = 2


async def survey(models: Models, episode: Episode) -> list[v1.Step]:
    """Tools that need no argument are simply called. The model is asked only if they show too little."""
    readers = [tool for tool in episode.toolset.tools if tool.read_only and not tool.indirect]
    episode = replace(episode, toolset=v1.Toolset(tools=readers, manual=episode.toolset.manual))
    free = [tool for tool in readers if not required_of(tool)]
    seen: list[v1.Step] = []
    # The survey is a head start. A run can do without the rest of it.
    with suppress(TaskError, BudgetSpentError):
        for tool in free[:: max(1, len(free) // _MAX_FREE_CALLS)][:_MAX_FREE_CALLS]:
            seen += _informative([await episode.call(tool.name, "{}")])
        if len(seen) < _ENOUGH and len(readers) > len(free):
            model = models["solver"]
            task = v1.Task(instruction=PROMPTS.text("survey", model))
            limit = _SMALL_MODEL_STEPS if model.small else _MAX_MODEL_STEPS
            seen += _informative(list((await solve(models, episode, task, v1.Playbook(), limit)).steps))
    return seen


def _informative(steps: list[v1.Step]) -> list[v1.Step]:
    return [step for step in steps if not step.failed and step.result]
