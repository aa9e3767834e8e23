"""Sends a model only the tools that its task needs, and lets it ask for the rest.

On a server with dozens of tools, their definitions are most of every step's input.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property

from preping import v1
from preping.models.prompting import Prompt
from preping.playbook.index import Index
from preping.playbook.terms import terms
from preping.text import shorten, to_json
from preping.tools import MAX_GROUP, docs_tokens
from preping_solver.dialogues import Call
from preping_solver.dialogues.native import NativeDialogue

FIND = "find_tools"

# A search costs a step, so it has to save more than a few definitions.
_WORTHWHILE_TOKENS = 2000
_MATCHES = 5
_MAX_SEARCHES = 10
_MAX_NAMES_CHARACTERS = 1200


class Toolbox:
    """The tools that an episode has been sent, in the order in which they were, so that a prefix cache still serves."""

    def __init__(self, tools: Sequence[v1.Tool], task: v1.Task) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._loaded: dict[str, v1.Tool] = {}
        self.load([name for name in task.tools if name in self._tools] or self.search(task.instruction))

    @property
    def saves_tokens(self) -> bool:
        return FIND not in self._tools and docs_tokens(self._rest) > _WORTHWHILE_TOKENS

    @property
    def offered(self) -> list[v1.Tool]:
        return [self._finder, *self._loaded.values()]

    def search(self, query: str) -> list[str]:
        """The tools that it names, or else the best matches of those that are not loaded."""
        words = set(re.findall(r"[\w./-]*\w", query))
        if named := [name for name in self._tools if name in words]:
            return named
        names, scores = list(self._tools), self._index.scores(list(dict.fromkeys(terms(query))))
        ranked = [names[place] for place in sorted(scores, key=scores.__getitem__, reverse=True)]
        return [name for name in ranked if name not in self._loaded][:_MATCHES]

    def load(self, names: Sequence[str]) -> None:
        self._loaded |= {name: self._tools[name] for name in names if name in self._tools}
        self._loaded = dict(list(self._loaded.items())[1 - MAX_GROUP :])

    @cached_property
    def _index(self) -> Index:
        return Index([f"{name} {name} {tool.description}" for name, tool in self._tools.items()])

    @property
    def _rest(self) -> list[v1.Tool]:
        return [tool for name, tool in self._tools.items() if name not in self._loaded]

    @cached_property
    def _finder(self) -> v1.Tool:
        query = {"type": "string", "description": "The tools' names, or a few words for what you need to do."}
        return v1.Tool(
            name=FIND,
            description="Loads more of this environment's tools, which you can then call. Use it before you decide "
            f"that something cannot be done. There are {len(self._tools)}: "
            + shorten(", ".join(self._tools), _MAX_NAMES_CHARACTERS),
            parameters_json=to_json({"type": "object", "properties": {"query": query}, "required": ["query"]}),
        )


class SearchingDialogue:
    """It answers the model's searches itself, so they are no part of the trajectory."""

    def __init__(
        self, dialogue: NativeDialogue, toolbox: Toolbox, opening: Callable[[Sequence[v1.Tool]], Prompt]
    ) -> None:
        self._dialogue, self._toolbox, self._opening = dialogue, toolbox, opening
        self._offered: list[v1.Tool] = []
        # One for each call so far: a search's result, or None for a real call.
        self._results: list[v1.Step | None] = []

    async def next_move(self, steps: Sequence[v1.Step]) -> list[Call] | str:
        while sum(result is not None for result in self._results) <= _MAX_SEARCHES:
            if (tools := self._toolbox.offered) != self._offered:
                self._dialogue.offer(self._opening(tools), tools)
                self._offered = tools
            real = iter(steps)
            move = await self._dialogue.next_move([next(real) if each is None else each for each in self._results])
            if isinstance(move, str):
                return move
            self._results += [self._search(call) if call.tool == FIND else None for call in move]
            if calls := [call for call in move if call.tool != FIND]:
                self._toolbox.load([call.tool for call in calls])  # A model may call one that it knows only by name.
                return calls
        return ""  # As when it runs out of steps.

    def _search(self, call: Call) -> v1.Step:
        try:
            query = str(json.loads(call.arguments_json)["query"])
        except (ValueError, TypeError, KeyError, RecursionError):
            return v1.Step(result='The arguments must be {"query": "..."}.', failed=True)
        self._toolbox.load(found := self._toolbox.search(query))
        return v1.Step(result=f"You can now call: {', '.join(found)}." if found else "No other tool matches.")
