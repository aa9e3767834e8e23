"""Spots a number that a tool read in another unit than it reports, which models overlook."""

import math
from dataclasses import dataclass

from preping import v1
from preping.text import numbers
from preping.tools import arguments_of

# Percent and cents, metric prefixes, clock units, and binary prefixes.
_FACTORS = (100, 1000, 60, 3600, 1024)


@dataclass(frozen=True)
class Rescaling:
    parameter: str
    passed: float
    reported: float

    @property
    def factor(self) -> float:
        """What to multiply a value by, for the result to report that value."""
        return float(f"{self.passed / self.reported:.6g}")


def rescalings(step: v1.Step) -> list[Rescaling]:
    """Numeric arguments that the result does not echo, though it shows them times a unit's factor."""
    if step.failed:
        return []
    passed = {name: value for name, value in arguments_of(step).items() if type(value) in (int, float) and value > 0}
    shown = numbers(step.result)
    unexplained = [number for number in shown if number not in passed.values()]
    found = []
    for name, value in passed.items():
        scaled = [result for factor in _FACTORS for result in (value / factor, value * factor)]
        reported = next((number for number in unexplained if any(math.isclose(number, each) for each in scaled)), None)
        if reported is not None and value not in shown and not name.lower().endswith("id"):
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
