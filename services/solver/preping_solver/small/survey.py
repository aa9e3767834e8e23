"""A small model is slow and wanders, so it looks around only where the free reads showed too little."""

from preping import v1
from preping.models.session import Models
from preping.tools import required_of
from preping_solver.read_back import Observation, StateReader
from preping_solver.session import Session
from preping_solver.small import PROMPTS
from preping_solver.small.solve import solve
from preping_solver.solve import Assignment
from preping_solver.survey import looking

_FREE_CALLS = 6
_MODEL_STEPS = 2
_ENOUGH = 2


async def survey(models: Models, session: Session) -> list[v1.Step]:
    async with looking(session, _FREE_CALLS) as (reading, look):
        if len(look.seen) < _ENOUGH and any(map(required_of, reading.toolset.tools)):
            task = v1.Task(instruction=PROMPTS.text("survey"))
            look.steps += (await solve(models, reading, Assignment(task, _MODEL_STEPS))).steps
    return look.seen


async def probe(models: Models, reader: StateReader, *, all_tools: bool) -> list[Observation]:
    """It cannot be trusted to choose a harmless write, so only its tasks show whether the environment resets."""
    return []
