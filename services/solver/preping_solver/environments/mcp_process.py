"""The way to an MCP server that is a process of ours."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, TextIO, TypeVar, cast

import anyio
from anyio.abc import ObjectReceiveStream
from mcp import StdioServerParameters, types
from mcp.client._transport import TransportStreams
from mcp.client.stdio import stdio_client
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from preping.config.environment import McpServer
from preping.errors import PrepingError, TaskError
from preping.text import shorten
from preping_solver.environments import descendants
from preping_solver.environments.origin import Origin
from preping_solver.environments.workspace import Workspace

T = TypeVar("T")

_STDERR_BYTES = 4000
# The SDK's parser stops at 200.
_MAX_DEPTH = 150
_JSON_PART = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^"\[\]{}]+')


@dataclass
class Process:
    server: McpServer
    workspace: Workspace
    origin: Origin
    stderr: IO[bytes]
    is_down = False

    @asynccontextmanager
    async def open(self, *, older: bool) -> AsyncIterator[TransportStreams]:
        command, *arguments = map(self.workspace.expand, self.server.command)
        folder = self.workspace.path(self.server.cwd) if self.server.cwd else self.workspace.working_dir
        async with descendants.ended_afterwards() as family:
            variables = self.workspace.expand_all(self.server.env) | family.mark
            parameters = StdioServerParameters(command=command, args=arguments, env=variables, cwd=folder)
            async with _in_own_task(stdio_client(parameters, cast(TextIO, self.stderr))) as (incoming, outgoing):
                try:
                    yield cast(TransportStreams, (_Messages(incoming), outgoing))
                finally:
                    family.count()

    def may_be_older(self, cause: BaseException) -> bool:
        return not isinstance(cause, OSError) or isinstance(cause, TimeoutError)

    def begin_call(self) -> None:
        pass

    def failure(self, cause: BaseException, detail: str) -> PrepingError:
        self.stderr.seek(max(0, self.stderr.seek(0, 2) - _STDERR_BYTES))
        lines = self.stderr.read().decode(errors="replace").strip().splitlines()
        last_words = next((line for line in reversed(lines) if "error" in line.lower()), "".join(lines[-1:]))
        detail += f"; it printed: {last_words}" if last_words else ""
        return TaskError(
            f"The MCP server `{shlex.join(self.server.command)}` did not run: {shorten(detail, 400)}. Check that the "
            f"command works by itself. It is {self.origin.setting('mcp', 'command')}.{self.origin.how_to_leave_out}"
        )


@asynccontextmanager
async def _in_own_task(opening: AbstractAsyncContextManager[T]) -> AsyncIterator[T]:
    """A cancellation that reached the SDK while it stopped a server would leave it waiting for that server for good."""
    opened, finished = asyncio.Future[T](), asyncio.Event()

    async def hold() -> None:
        async with opening as value:
            opened.set_result(value)
            await finished.wait()

    holder: asyncio.Future[Any] = asyncio.create_task(hold())
    try:
        await asyncio.wait([opened, holder], return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            holder.result()
        yield opened.result()
    finally:
        finished.set()
        with anyio.CancelScope(shield=True):
            await asyncio.shield(holder)


@dataclass(frozen=True)
class _Messages(ObjectReceiveStream[SessionMessage | Exception]):
    """The SDK drops a line that is nested too deep, and then waits for its answer until the time is up."""

    lines: Any

    async def receive(self) -> SessionMessage | Exception:
        message: SessionMessage | Exception = await self.lines.receive()
        if isinstance(message, ValidationError) and "recursion limit" in (problem := message.errors()[0])["msg"]:
            with suppress(ValidationError):
                return SessionMessage(types.jsonrpc_message_adapter.validate_json(_pruned(problem["input"])))
        return message

    async def aclose(self) -> None:
        await self.lines.aclose()


def _pruned(text: str) -> str:
    kept, depth = [], 0
    for part in _JSON_PART.findall(text):
        depth += part in ("{", "[")
        if depth <= _MAX_DEPTH:
            kept.append(part)
        elif depth == _MAX_DEPTH + 1 and part in ("}", "]"):
            kept.append('"[nested too deep]"')
        depth -= part in ("}", "]")
    return "".join(kept)
