"""AppWorld, through its environment server. The action is code, and the server holds one world at a time."""

import ast
import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import httpx2

from preping import v1
from preping.config.file import Config
from preping.errors import TaskError
from preping.files import read_text
from preping.models.pool import ModelPool
from preping.text import to_json
from preping_eval.attempts import Attempt
from preping_eval.benchmarks.common import Agent, options_of
from preping_eval.cases import Case
from preping_solver.environments import Result

EXECUTE = v1.Tool(
    name="execute",
    description=(
        "Run Python in a shell that keeps its variables, and get what it prints. Apps are called as "
        "apis.APP.API(name=value). apis.api_docs.show_app_descriptions(), show_api_descriptions(app_name) and "
        "show_api_doc(app_name, api_name) describe them; apis.supervisor has the user's details and passwords. "
        "End with apis.supervisor.complete_task(), passing answer= only if the task asks a question."
    ),
    parameters_json=to_json({"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}),
)
_SECONDS = 300


@dataclass
class World:
    http: httpx2.AsyncClient
    task_id: str
    begun: bool = False

    async def begin(self) -> dict[str, Any]:
        self.begun = True
        return dict(await self.post("initialize", experiment_name="preping"))

    async def list_tools(self) -> list[v1.Tool]:
        docs = await self._request("GET", "api_docs")
        return [EXECUTE, *(_api(f"{app}.{name}", doc) for app, own in docs.items() for name, doc in own.items())]

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        if not self.begun:  # Not sooner, so that a look at the tools does not replace a world that is in use.
            await self.begin()
        output = await self.post("execute", code=(code := str(arguments.get("code", ""))))
        return Result(output, output.startswith("Execution failed"), apis_in(code))

    async def post(self, path: str, **body: Any) -> Any:
        return (await self._request("POST", path, json={"task_id": self.task_id, **body}))["output"]

    async def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            return (await self.http.request(method, path, **options)).raise_for_status().json()
        except httpx2.HTTPError as error:
            raise TaskError(f"AppWorld's server at {self.http.base_url} broke on /{path}: {error!r}") from None


@asynccontextmanager
async def connect(options: dict[str, Any]) -> AsyncIterator[World]:
    """For practice, `world` names a training task, whose data is used and whose instruction is never read."""
    async with httpx2.AsyncClient(base_url=options["url"], timeout=_SECONDS) as http:
        world = World(http, options["world"])
        try:
            yield world
        finally:
            if world.begun:
                with suppress(TaskError):
                    await world.post("close")


def apis_in(code: str) -> list[str]:
    try:
        calls = [node.func for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError):
        return []
    paths = (ast.unparse(call).split(".") for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)))
    return [
        ".".join(path[1:])
        for path in paths
        if len(path) == 3 and path[0] == "apis" and all(map(str.isidentifier, path))
    ]


@dataclass(frozen=True)
class AppWorld:
    pool: ModelPool
    config: Config
    cases: list[Case]
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    def load(cls, pool: ModelPool, config: Config, dataset: Path) -> Self:
        """The dataset is one of AppWorld's lists of task ids. An id is its scenario's, then a number."""
        options_of(config, "appworld")
        ids = [line.partition(":")[0] for line in read_text(dataset, 1_000_000).split()]
        return cls(pool, config, [Case(id=task, instruction=task) for task in ids])

    async def attempt(self, task_id: str, case: Case, playbook: v1.Playbook) -> Attempt:
        agent = Agent(self.pool, self.config, task_id, playbook)
        async with self.turn, connect(options_of(self.config, "appworld") | {"world": case.id}) as world:
            task = await world.begin()
            await agent.answer(f"I am {to_json(task['supervisor'])}.\n{task['instruction']}", world, [EXECUTE])
            report = await world.post("evaluate", suppress_errors=True)
        unmet = "; ".join(failure["requirement"] for failure in report["failures"])
        return agent.attempt("" if report["success"] else unmet or "its tests failed")

    def breakdown(self, cases: Sequence[Case], attempts: Sequence[Attempt]) -> dict[str, float]:
        scenarios: dict[str, list[bool]] = defaultdict(list)
        for case, attempt in zip(cases, attempts, strict=True):
            scenarios[case.id.partition("_")[0]].append(attempt.passed)
        return {
            "task goal completion": sum(attempt.passed for attempt in attempts) / len(attempts),
            "scenario goal completion": sum(map(all, scenarios.values())) / len(scenarios),
        }


def _api(name: str, doc: dict[str, Any]) -> v1.Tool:
    fields = {
        each["name"]: {"type": each["type"], "description": each.get("description")} for each in doc["parameters"]
    }
    schema = {"properties": fields, "required": [each["name"] for each in doc["parameters"] if each["required"]]}
    return v1.Tool(name=name, description=doc["description"], parameters_json=to_json(schema), indirect=True)
