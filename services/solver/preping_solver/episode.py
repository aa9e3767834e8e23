"""One fresh connection to an environment. Every call passes through here, so here the rules are enforced."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from preping import v1
from preping.config.file import Config
from preping.errors import ConfigError, TaskError
from preping.text import clip, to_json
from preping_solver.environments import Connection, mcp_server
from preping_solver.environments.workspace import fresh_workspace
from preping_solver.masking import Mask
from preping_solver.permissions import permit

MAX_RESULT_CHARACTERS = 10_000


@dataclass
class Episode:
    connection: Connection
    toolset: v1.Toolset
    mask: Mask
    notes: str
    before_write: Callable[[], Awaitable[None]] | None = None

    async def call(self, name: str, arguments_json: str) -> v1.Step:
        step = v1.Step(tool=self.mask.hide(name)[:200], arguments_json=self.mask.hide(arguments_json))
        tool = next((tool for tool in self.toolset.tools if tool.name == name), None)
        if tool is None:
            return _refused(step, "There is no such tool, or it may not be used here.")
        try:
            arguments = json.loads(step.arguments_json or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return _refused(step, "The arguments are not a JSON object. Send the call again with valid JSON.")
        if self.before_write and not tool.read_only:
            await self.before_write()
        step.arguments_json = self.mask.hide(to_json(arguments))
        result = await self.connection.call(name, self.mask.reveal_paths(json.loads(step.arguments_json)))
        step.result, step.failed = clip(self.mask.hide(result.text), MAX_RESULT_CHARACTERS), result.failed
        return step


@asynccontextmanager
async def open_episode(config: Config) -> AsyncIterator[Episode]:
    environment = config.environment
    mask = Mask(environment)
    try:
        async with fresh_workspace(config) as workspace:
            mask = Mask(environment, workspace.scratch)
            async with mcp_server.connect(environment.mcp, workspace, environment.timeout) as connection:
                tools = await connection.list_tools()
                for tool in tools:
                    tool.description, tool.parameters_json = map(mask.hide, (tool.description, tool.parameters_json))
                yield Episode(connection, permit(tools, environment), mask, environment.notes)
    except (ConfigError, TaskError) as error:
        raise type(error)(mask.hide(str(error))) from None


def _refused(step: v1.Step, reason: str) -> v1.Step:
    step.arguments_json = clip(step.arguments_json, 500)
    step.result, step.failed, step.refused = reason, True, True
    return step
