"""MCP-Universe: its task files and evaluators, against the MCP servers of an ordinary environment."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import grpc

from preping import v1
from preping.errors import ConfigError
from preping.tools import arguments_of
from preping_eval.attempts import Attempt
from preping_eval.benchmarks.sidecar import sidecar
from preping_eval.cases import Case
from preping_eval.scores import pass_rates

_SECONDS = 600


@dataclass(frozen=True)
class Universe:
    name: str
    channel: grpc.aio.Channel
    python: str
    cases: list[Case]
    # Its tasks share real accounts.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    def load(cls, name: str, channel: grpc.aio.Channel, python: Path | None, tasks: Path) -> Self:
        if python is None:
            raise ConfigError("MCP-Universe needs --python, the interpreter of an environment that has it installed.")
        files = sorted(tasks.rglob("*.json")) if tasks.is_dir() else [tasks] * tasks.is_file()
        return cls(
            name,
            channel,
            str(python),
            [Case(id=str(file), instruction=file.stem, group=file.parent.name) for file in files],
        )

    async def attempt(self, task_id: str, case: Case, playbook: v1.Playbook) -> Attempt:
        solved = v1.SolveResponse()
        async with self.turn, sidecar(self.python, "universe_worker.py", _SECONDS) as worker:
            task = v1.Task(id=task_id, instruction=await worker("begin", path=case.id))
            try:
                solved = await v1.SolverServiceStub(self.channel).Solve(
                    v1.SolveRequest(name=self.name, task=task, playbook=playbook)
                )
                shortfall = await worker("score", answer=solved.trajectory.answer)
            finally:
                await worker("end", calls=[_traced(step) for step in solved.trajectory.steps if not step.failed])
        return Attempt(passed=not shortfall, reason=shortfall, trajectory=solved.trajectory, usage=list(solved.usage))

    def breakdown(self, cases: Sequence[Case], attempts: Sequence[Attempt]) -> dict[str, float]:
        return pass_rates(cases, attempts)


def _traced(step: v1.Step) -> dict[str, object]:
    return {
        "tool_name": step.tool,
        "arguments": arguments_of(step),
        "response": {"content": [{"type": "text", "text": step.result}]},
    }
