"""An MCP server, over stdio, streamable HTTP or the older SSE transport."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Any, Protocol

from mcp import Client, MCPError, types
from mcp.client._transport import TransportStreams
from mcp.client.oauth import OAuthError
from pydantic import ValidationError

from preping import v1
from preping.config.environment import McpServer
from preping.errors import PrepingError, TaskError, innermost
from preping.text import mapping, to_json
from preping_solver.environments import MAX_TOOLS, Result
from preping_solver.environments.manual import head
from preping_solver.environments.mcp_process import Process
from preping_solver.environments.mcp_remote import Remote
from preping_solver.environments.mcp_resources import BROKEN, read_docs
from preping_solver.environments.mcp_results import render
from preping_solver.environments.origin import Origin
from preping_solver.environments.workspace import Workspace
from preping_solver.schemas import with_sound_shapes

# A proxy of ours knows it, and adds no lessons.
CLIENT = types.Implementation(name="preping", version=version("preping"))

_MAX_INSTRUCTIONS = 10_000
_AS_LISTED = "preping/tool"

# The commands and URLs that have turned out to need the older way.
_older: set[str] = set()


class Link(Protocol):
    def open(self, *, older: bool) -> AbstractAsyncContextManager[TransportStreams]: ...

    def may_be_older(self, cause: BaseException) -> bool:
        """Whether a failure to connect is how a server from before `server/discover`, or one on SSE, would fail."""

    def begin_call(self) -> None: ...

    @property
    def is_down(self) -> bool:
        """Whether the latest call failed in a way that says nothing about the call."""

    def failure(self, cause: BaseException, detail: str) -> PrepingError: ...


class McpConnection:
    def __init__(self, client: Client, link: Link) -> None:
        self._client, self._link = client, link
        self.docs = head(client.instructions or "", _MAX_INSTRUCTIONS)

    async def add_resources(self, server: McpServer, workspace: Workspace, seconds: float) -> bool:
        """Adds those that are documentation to `docs`, and says whether the connection outlived the reading."""
        resources = await read_docs(self._client, server, workspace, seconds)
        self.docs = f"{self.docs}\n\n{resources.text}".strip()
        return not resources.broke

    async def list_tools(self) -> list[v1.Tool]:
        tools: dict[str, v1.Tool] = {}
        cursors: list[str | None] = [None]
        while max(len(tools), len(cursors)) <= MAX_TOOLS:
            try:
                page = await self._client.list_tools(cursor=cursors[-1])
            except (MCPError, OAuthError, ValidationError) as error:
                raise _failure(self._link, error) from None
            tools |= {
                tool.name: tool_from((tool.meta or {})[_AS_LISTED]) for tool in page.tools if tool.name not in tools
            }
            # An empty cursor is still a cursor. One that comes round again would never end.
            if page.next_cursor in cursors and len(tools) <= MAX_TOOLS:
                return list(tools.values())
            cursors.append(page.next_cursor)
        raise TaskError(f"The MCP server lists more than the limit of {MAX_TOOLS:,} tools or pages.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        self._link.begin_call()
        try:
            result = await self._client.call_tool(tool, arguments)
        except OAuthError as error:
            raise _failure(self._link, error) from None
        except MCPError as error:
            if isinstance(error, BROKEN) or self._link.is_down:
                raise TaskError(f"The MCP server broke during a call to {tool}: {error}") from None
            # Only the code may say that the arguments were at fault.
            unsaid = error.error.code == types.INVALID_PARAMS and not str(error).lower().startswith("invalid param")
            return Result(f"Invalid params: {error}" if unsaid else str(error), failed=True)
        return Result(render(result), result.is_error)


@asynccontextmanager
async def connect(
    server: McpServer, workspace: Workspace, seconds: float, origin: Origin
) -> AsyncIterator[McpConnection]:
    async with _open(server, workspace, seconds, origin) as first:
        if await first.add_resources(server, workspace, seconds):
            yield first
            return
    # A server that hung or died over a resource would answer no call either.
    async with _open(server, workspace, seconds, origin) as second:
        second.docs = first.docs
        yield second


@asynccontextmanager
async def _open(
    server: McpServer, workspace: Workspace, seconds: float, origin: Origin
) -> AsyncIterator[McpConnection]:
    identity = f"{server.url or server.command} in {workspace.config_dir}"
    failures = []
    for older in [True] if server.sse else [identity in _older, identity not in _older]:
        with tempfile.TemporaryFile() as stderr:
            link = (
                Remote(server, workspace, origin, seconds) if server.url else Process(server, workspace, origin, stderr)
            )
            client = from_caller = None
            try:
                async with _client(link, seconds, older) as client:
                    (_older.add if older else _older.discard)(identity)
                    try:
                        yield McpConnection(client, link)
                    except Exception as error:
                        from_caller = None if isinstance(error, MCPError | ValidationError) else error
                        raise
            except Exception as error:
                cause = from_caller or innermost(error)
                if from_caller or isinstance(cause, PrepingError):
                    raise cause from None
                if client or not (older or link.may_be_older(cause)):
                    raise _failure(link, cause) from None
                failures.append(_failure(link, cause))
            else:
                return
    raise failures[0]


@asynccontextmanager
async def _client(link: Link, seconds: float, older: bool) -> AsyncIterator[Client]:
    client = Client(
        link.open(older=older),
        client_info=CLIENT,
        mode="legacy" if older else "auto",
        read_timeout_seconds=seconds,
        validate_tool_results=False,
        middleware=[_mend_schemas],
    )
    async with AsyncExitStack() as stack:
        async with asyncio.timeout(seconds):
            await stack.enter_async_context(client)
        yield client


def _failure(link: Link, cause: BaseException) -> PrepingError:
    late = isinstance(cause, TimeoutError)
    return link.failure(cause, "no answer within environment.timeout" if late else str(cause) or repr(cause))


async def _mend_schemas(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """The SDK refuses a whole listing for one odd schema, so it is shown none."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in (tool for tool in result["tools"] if isinstance(tool, dict)):
            tool |= {"_meta": {_AS_LISTED: dict(tool)}, "inputSchema": {"type": "object"}, "description": ""}
            tool.pop("outputSchema", None)
    return result


def tool_from(listed: Mapping[str, Any]) -> v1.Tool:
    return v1.Tool(
        name=listed["name"],
        description=text if isinstance(text := listed.get("description"), str) else "",
        parameters_json=to_json(with_sound_shapes(mapping(listed.get("inputSchema")))),
        read_only=mapping(listed.get("annotations")).get("readOnlyHint") is True,
    )
