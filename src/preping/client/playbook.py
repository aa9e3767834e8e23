"""A playbook as an agent holds it."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from preping import v1
from preping.playbook.messages import as_messages
from preping.playbook.render import render
from preping.playbook.selection import Selector


class Playbook:
    """One version, or a selection from one. In a string it is the text for a prompt."""

    def __init__(self, message: v1.Playbook) -> None:
        self._message = message
        self.name: str = message.name
        self.version: int = message.version
        self.bullets: Sequence[v1.Bullet] = message.bullets

    @cached_property
    def text(self) -> str:
        return render(self._message)

    def select(self, query: str = "", *, tools: Collection[str] = (), max_tokens: int = 0) -> "Playbook":
        """The bullets that matter for a task, with the tools at hand, within a budget. It makes no request."""
        if not (query or tools or max_tokens):
            return self
        return Playbook(self._selector.select(query, [tools] if isinstance(tools, str) else tools, max_tokens))

    def examples(self) -> list[dict[str, Any]]:
        """Its recipes as Chat Completions messages, to go before the task."""
        return as_messages(self._message)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Playbook {self.name} version {self.version}, {len(self.bullets)} bullets>"

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self._message)
