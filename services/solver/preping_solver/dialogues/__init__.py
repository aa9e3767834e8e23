"""Two ways for a model to call tools: natively, or by writing a JSON action."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from preping import v1


@dataclass(frozen=True)
class Call:
    tool: str
    arguments_json: str


class Dialogue(Protocol):
    async def next_move(self, steps: Sequence[v1.Step]) -> list[Call] | str:
        """Calls to make, or the closing answer. `steps` has one entry for each call asked for so far."""
