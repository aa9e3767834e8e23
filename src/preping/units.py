"""Spots a number that a tool read in another unit than it reports, which models overlook."""

import math
from dataclasses import dataclass

from preping import v1
from preping.text import numbers
from preping.tools import arguments_of

# Percent and cents, clock units, and metric and binary prefixes.
FACTORS = (100, 60, 1000, 10, 3600, 1024)


@dataclass(frozen=True)
class Rescaling:
    parameter: str
    passed: float
    reported: float

    @property
    def factor(self) -> float:
        """What to multiply a value by, for the result to report that value."""
        return float(f"{self.passed / self.reported:.6g}")


def unreported(step: v1.Step) -> dict[str, float]:
    """Numeric arguments, other than ids, that a successful call's result does not echo."""
    shown = numbers(step.result)
    return {
        name: value
        for name, value in ({} if step.failed else arguments_of(step)).items()
        if type(value) in (int, float) and value > 0 and value not in shown and not name.lower().endswith("id")
    }


def rescalings(step: v1.Step) -> list[Rescaling]:
    """Those that it shows times a unit's factor."""
    unexplained = [number for number in numbers(step.result) if number not in arguments_of(step).values()]
    found = []
    for name, value in unreported(step).items():
        scaled = [result for factor in FACTORS for result in (value / factor, value * factor)]
        matches = (number for number in unexplained if any(math.isclose(number, each) for each in scaled))
        if (reported := next(matches, None)) is not None:
            found.append(Rescaling(name, value, reported))
    return found


def misread(task: v1.Task, trajectory: v1.Trajectory) -> list[tuple[int, Rescaling]]:
    """Steps, from 1, that passed a number as the task gave it and got another back."""
    asked = numbers(task.instruction)
    return [
        (place, rescaling)
        for place, step in enumerate(trajectory.steps, start=1)
        for rescaling in rescalings(step)
        if rescaling.passed in asked and rescaling.reported not in asked
    ]
