"""MCP-Universe's task files and evaluators."""

import json
from types import SimpleNamespace
from typing import Any

from mcpuniverse.benchmark.task import Task


class Worker:
    async def begin(self, path: str) -> str:
        """Prepares the task's services, and returns what to ask."""
        self._task = Task(path)
        await self._task.prepare()
        form = self._task.get_output_format()
        return str(self._task.get_question()) + (
            f"\n\nAnswer with JSON alone, of this form: {json.dumps(form)}" if form else ""
        )

    async def score(self, answer: str) -> str:
        """Why it fails, or nothing."""
        failures = [result for result in await self._task.evaluate(answer) if not result.passed]
        return "; ".join(result.reason or result.error or "an evaluator failed" for result in failures)

    async def end(self, calls: list[dict[str, Any]]) -> None:
        """Undoes the calls that the task's clean-ups name."""
        servers = {cleanup.tool: cleanup.server for cleanup in self._task._config.cleanups}
        records = [
            SimpleNamespace(timestamp=place, data={"type": "tool", "server": servers.get(call["tool_name"]), **call})
            for place, call in enumerate(calls)
        ]
        await self._task.reset([SimpleNamespace(records=records)])
        await self._task.cleanup()
