"""Chooses each step's implementation for the model that serves it."""

from typing import Protocol

from preping import v1
from preping.models.session import Models
from preping_solver import solve, survey
from preping_solver.read_back import Observation, StateReader
from preping_solver.session import Session
from preping_solver.small import solve as small_solve
from preping_solver.small import survey as small_survey


class Solving(Protocol):
    async def solve(self, models: Models, session: Session, assignment: solve.Assignment) -> v1.Trajectory: ...


class Surveying(Protocol):
    async def survey(self, models: Models, session: Session) -> list[v1.Step]: ...

    async def probe(self, models: Models, reader: StateReader, *, all_tools: bool) -> list[Observation]: ...


def solver(models: Models) -> Solving:
    return small_solve if models["solver"].small else solve


def surveyor(models: Models) -> Surveying:
    return small_survey if models["solver"].small else survey
