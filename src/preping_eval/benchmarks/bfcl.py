"""BFCL's four multi-turn categories."""

import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from preping import v1
from preping.config.file import Config
from preping.errors import ConfigError
from preping.files import read_text
from preping.models.pool import ModelPool
from preping.text import map_strings, to_json
from preping_eval.attempts import Attempt
from preping_eval.benchmarks.common import Agent, options_of
from preping_eval.benchmarks.sidecar import Sidecar, sidecar
from preping_eval.cases import Case
from preping_eval.scores import pass_rates
from preping_solver.environments import Result

CATEGORIES = ("base", "long_context", "miss_param", "miss_func")
WORKER = "bfcl_worker.py"
_SECONDS = 60
_TYPES = {"dict": "object", "float": "number"}


@dataclass
class World:
    worker: Sidecar
    tools: list[v1.Tool]
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    @classmethod
    async def open(cls, worker: Sidecar, states: dict[str, Any], *, long_context: bool = False) -> Self:
        return cls(worker, list(map(_tool, await worker("open", states=states, long_context=long_context))))

    async def list_tools(self) -> list[v1.Tool]:
        return self.tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        self.calls.append((tool, arguments))
        return Result(*await self.worker("call", name=tool, arguments=arguments))


@asynccontextmanager
async def connect(options: dict[str, Any]) -> AsyncIterator[World]:
    """The environment for practice. It starts from the owner's states, and reads none of the benchmark's tasks."""
    async with sidecar(options.get("python", sys.executable), WORKER, _SECONDS) as worker:
        world = await World.open(worker, json.loads(read_text(Path(options["states"]), 10_000_000)))
        for tool in world.tools:
            tool.read_only = any(fnmatchcase(tool.name, pattern) for pattern in options.get("read_only", ()))
        yield world


async def play(
    worker: Sidecar, entry: dict[str, Any], answer: Callable[[str, World, list[v1.Tool]], Awaitable[None]]
) -> str:
    """Why the conversation fails, or nothing. It ends at the first turn that fails, since no later one can mend it."""
    states = {name: entry["initial_config"].get(name, {}) for name in entry["involved_classes"]}
    world, turns = await World.open(worker, states, long_context="long_context" in entry["id"]), []
    for place, instruction in enumerate(entry["turns"]):
        withheld = {
            name for turn, names in entry.get("missed_function", {}).items() if int(turn) > place for name in names
        }
        world.calls = []
        await answer(instruction, world, [tool for tool in world.tools if tool.name not in withheld])
        turns.append(world.calls)
        if shortfall := await worker("check", entry=entry, turns=turns):
            return f"turn {place + 1}: {shortfall}"
    return ""


@dataclass(frozen=True)
class Bfcl:
    pool: ModelPool
    config: Config
    python: str
    entries: dict[str, dict[str, Any]]
    cases: list[Case]

    @classmethod
    async def load(cls, pool: ModelPool, config: Config, categories: Sequence[str]) -> Self:
        if unknown := set(categories) - set(CATEGORIES):
            raise ConfigError(f"BFCL has no category {min(unknown)!r}. They are {', '.join(CATEGORIES)}.")
        python = options_of(config, "bfcl").get("python", sys.executable)
        async with sidecar(python, WORKER, _SECONDS) as worker:
            groups = {group: await worker("entries", category=group) for group in categories or CATEGORIES}
        cases = [
            Case(id=entry["id"], instruction=entry["turns"][0], group=group)
            for group, own in groups.items()
            for entry in own
        ]
        return cls(pool, config, python, {entry["id"]: entry for own in groups.values() for entry in own}, cases)

    async def attempt(self, task_id: str, case: Case, playbook: v1.Playbook) -> Attempt:
        agent = Agent(self.pool, self.config, task_id, playbook)
        async with sidecar(self.python, WORKER, _SECONDS) as worker:
            return agent.attempt(await play(worker, self.entries[case.id], agent.answer))

    def breakdown(self, cases: Sequence[Case], attempts: Sequence[Attempt]) -> dict[str, float]:
        return pass_rates(cases, attempts)


def _tool(doc: dict[str, Any]) -> v1.Tool:
    schema = map_strings(doc["parameters"], lambda key, text: _TYPES.get(text, text) if key == "type" else text)
    # Each description opens with the same paragraph about its class.
    description = doc["description"].rpartition("Tool description: ")[2]
    return v1.Tool(name=doc["name"], description=description, parameters_json=to_json(schema))
