"""Proposer memory: history, which widens coverage, and facts, which keep tasks possible."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from preping import v1
from preping.config.run import RunSettings
from preping.gate import ADMITTED
from preping.tools import required_of

# Against 1 for an admitted task. A vain try counts, or a tool that always fails would take every turn.
_VAIN_TRY = 0.4
_NO_ARGUMENTS = 0.5


@dataclass(frozen=True)
class Memory:
    outcomes: Sequence[v1.Outcome]
    calls: Counter[str]
    facts: list[str]
    has_history: bool = True

    @classmethod
    def of(cls, outcomes: Sequence[v1.Outcome], settings: RunSettings) -> Self:
        """Step 4 of the method: every outcome counts, except those of tasks that broke."""
        judged = [outcome for outcome in outcomes if outcome.fate not in (v1.FATE_ERROR, v1.FATE_SKIPPED)]
        facts = list(dict.fromkeys(fact for outcome in judged for fact in outcome.facts))
        if not settings.practice.history:
            return cls([], Counter(), facts, has_history=False)
        if not settings.gate.tell_proposer:
            judged = [v1.Outcome(task=each.task, calls=each.calls, fate=v1.FATE_UNJUDGED) for each in judged]
        return cls(judged, Counter(tool for outcome in judged for tool in outcome.calls), facts)

    def practice(self, planned: Sequence[v1.Task]) -> dict[str, float]:
        """How much each tool has had."""
        practice: dict[str, float] = defaultdict(float)
        for outcome in self.outcomes:
            admitted = outcome.fate in ADMITTED
            for tool in {*outcome.task.tools, *(outcome.calls if admitted else ())}:
                practice[tool] += 1 if admitted else _VAIN_TRY
        for tool in (tool for task in planned for tool in task.tools):
            practice[tool] += 1
        return practice

    def least_practised(self, tools: Sequence[v1.Tool], planned: Sequence[v1.Task]) -> list[v1.Tool]:
        practice = self.practice(planned)
        least = min(practice[tool.name] for tool in tools)
        return [tool for tool in tools if practice[tool.name] == least]

    def most_promising(self, tools: Sequence[v1.Tool], planned: Sequence[v1.Task]) -> v1.Tool:
        """Among equally practised tools, those that write and take many arguments have the most unwritten rules."""
        practice = self.practice(planned)

        def rank(tool: v1.Tool) -> tuple[float, bool, int]:
            required = len(required_of(tool))
            return practice[tool.name] + (0 if required else _NO_ARGUMENTS), tool.read_only, -required

        return min(tools, key=rank)
