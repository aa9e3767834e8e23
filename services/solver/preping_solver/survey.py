"""Read calls before the first proposal, so that the first tasks name real things."""

import hashlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace

import structlog

from preping import v1
from preping.errors import BudgetSpentError, TaskError
from preping.models.session import Models
from preping.results import succeeded
from preping.text import shorten
from preping.tools import required_of, schema_of
from preping_solver.read_back import Observation, StateReader
from preping_solver.session import Session
from preping_solver.solve import PROMPTS, Assignment, solve

MAX_CALLS = 50
_PROBE_STEPS = 8

log = structlog.get_logger()


@dataclass
class Look:
    steps: list[v1.Step] = field(default_factory=list)
    # Why it saw less than it might have.
    cuts: list[str] = field(default_factory=list)

    @property
    def seen(self) -> list[v1.Step]:
        return [step for step in self.steps if succeeded(step) and step.result]


async def survey(models: Models, session: Session) -> list[v1.Step]:
    """Tools that need no argument are simply called. The model then looks for what they did not show."""
    async with looking(session, MAX_CALLS) as (reading, look):
        readers = reading.toolset.tools
        # Code cannot tell a version number from the data, so any tool that takes an argument is worth a look.
        if any(schema_of(tool).get("properties") or required_of(tool) for tool in readers):
            steps = min(MAX_CALLS, 12 + 2 * len(readers))
            task = v1.Task(instruction=PROMPTS.text("survey", seen=look.seen, steps=steps))
            trajectory = await solve(models, reading, Assignment(task, steps))
            look.steps += trajectory.steps
            look.cuts += [] if trajectory.answer else [f"the model was stopped at the limit of {steps} calls"]
    return look.seen


async def probe(models: Models, reader: StateReader, *, all_tools: bool) -> list[Observation]:
    """One harmless write and a read that shows it, to look for in the next episode."""
    mark = "probe" + hashlib.sha256("".join(models.task_ids).encode()).hexdigest()[:6]
    task = v1.Task(instruction=PROMPTS.text("probe", mark=mark, seen=reader.known))
    with suppress(TaskError, BudgetSpentError):
        trajectory = await solve(models, reader.session, Assignment(task, _PROBE_STEPS, all_tools=all_tools))
        steps = list(filter(succeeded, trajectory.steps))
        observations, marked = await reader.observe(), [step for step in steps if mark in step.arguments_json]
        # Many servers mark no tool read-only. The model was asked to end with a read, and another tool is one.
        if marked and steps[-1].tool != marked[0].tool and mark in steps[-1].result:
            observations.append(Observation(steps[-1], {mark}, is_new=True))
        return observations
    return []


@asynccontextmanager
async def looking(session: Session, free_calls: int) -> AsyncIterator[tuple[Session, Look]]:
    """Yields the episode with only its read tools, and what those that need no argument showed."""
    readers, look = [tool for tool in session.toolset.tools if tool.read_only and not tool.indirect], Look()
    reading = replace(session, toolset=v1.Toolset(tools=readers, manual=session.toolset.manual))
    free = [tool for tool in readers if not required_of(tool)]
    if len(free) > free_calls:
        look.cuts.append(f"it calls at most {free_calls} of the {len(free)} read tools that need no argument")
    with _going_on(look, session):
        for tool in free[:: max(1, len(free) // free_calls)][:free_calls]:
            look.steps.append(await reading.call(tool.name, "{}"))
    with _going_on(look, session):
        yield reading, look
    _report(readers, look)


@contextmanager
def _going_on(look: Look, session: Session) -> Iterator[None]:
    """The survey is a head start. A run can do without the rest of it."""
    try:
        yield
    except (TaskError, BudgetSpentError) as error:
        look.cuts.append(session.mask.hide_all(str(error)).removesuffix("."))


def _report(readers: Sequence[v1.Tool], look: Look) -> None:
    if not any(step.result.strip("[]{} \n") for step in look.seen):
        cause = f"{_why_empty(readers, look)}. Describe the data in environment.notes."
        log.warning("The survey is empty, so the first tasks may name things that do not exist", cause=cause)
    elif look.cuts:
        log.warning("The survey was cut short", cause=f"{'; '.join(look.cuts)}.")


def _why_empty(readers: Sequence[v1.Tool], look: Look) -> str:
    if not readers:
        return "no tool is marked read-only, and the survey calls no other"
    errors = [f"{step.tool} gave: {shorten(step.result, 160)}" for step in look.steps if not succeeded(step)]
    return "; ".join([*errors[:1], *look.cuts]) or "no read call showed anything"
