"""A run's figures by iteration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from preping import spending, v1
from preping.diagnostics import coverage_by_iteration, ratio
from preping.gate import ADMITTED
from preping_cli.output import dollars, percent


@dataclass(frozen=True)
class Chart:
    title: str
    values: Sequence[float]
    top: float
    formatter: Callable[[float], str]


def charts_of(progress: v1.Progress) -> list[Chart]:
    practice = [iteration for iteration in progress.iterations if not iteration.trial]
    if not practice:
        return []
    priced = bool(spending.cost(progress.run.totals.usage))
    spent = [(spending.cost(each.usage) or 0) if priced else spending.tokens(each.usage) for each in practice]
    return [
        Chart("Tools covered", coverage_by_iteration(progress), len(progress.run.tools), "{:.0f}".format),
        Chart("Admission rate", list(map(_admission, practice)), 1, percent),
        Chart("Cost" if priced else "Cost, in tokens", spent, max(spent) or 1, dollars if priced else "{:,.0f}".format),
    ]


def _admission(iteration: v1.Iteration) -> float:
    fates = [outcome.fate for outcome in iteration.outcomes]
    admitted = sum(fate in ADMITTED for fate in fates)
    return ratio(admitted, admitted + fates.count(v1.FATE_INFEASIBLE) + fates.count(v1.FATE_UNPROVEN)) or 0
