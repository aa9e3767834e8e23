"""Carries one client's messages to its own connection with the server, and back. It never repeats one."""

import asyncio
from contextlib import suppress
from typing import Any

import anyio
import structlog
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, ServerMessageMetadata, SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from preping.errors import TaskError, innermost
from preping.text import mapping, shorten
from preping_solver.proxy.overlay import HANDSHAKES, Json, Overlay, Proxy
from preping_solver.proxy.upstream import routing_headers

log = structlog.get_logger()

_LISTEN = "subscriptions/listen"
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_TOOLS_CHANGED = "notifications/tools/list_changed"
_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError)


class Relay:
    def __init__(self, proxy: Proxy, client: TransportStreams) -> None:
        self._proxy, self._overlay = proxy, Overlay(proxy)
        self._from_client, self._to_client = client
        # The client's requests that have no answer yet, oldest first.
        self._pending: dict[Any, SessionMessage] = {}
        # The protocol's version, where a handshake settled it. Newer clients name it in each request.
        self._version = ""
        self._moved = asyncio.Event()

    @property
    def has_begun(self) -> bool:
        return bool(self._version)

    async def run(self) -> None:
        """Until the client leaves. If the server does first, each open request fails, and TaskError is raised."""
        try:
            first = await self._next_from_client()
            self._proxy.follower.listeners.add(self._moved.set)
            async with self._proxy.upstream.open() as (incoming, outgoing), asyncio.TaskGroup() as tasks:
                others = [tasks.create_task(self._carry_back(incoming)), tasks.create_task(self._announce())]
                with suppress(anyio.EndOfStream):
                    await self._carry(first, outgoing)
                for other in others:
                    other.cancel()
        except Exception as error:
            if not isinstance(cause := innermost(error), anyio.EndOfStream):
                raise await self._fail_pending(cause) from None
        finally:
            self._proxy.follower.listeners.discard(self._moved.set)

    async def _next_from_client(self) -> SessionMessage:
        try:
            # The transport has answered a message that it could not read.
            while isinstance(item := await self._from_client.receive(), Exception):
                pass
        except _CLOSED:
            raise anyio.EndOfStream from None
        if isinstance(message := item.message, types.JSONRPCRequest):
            self._pending[message.id] = item
            self._overlay.note_request(message.params or {})
        elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            cancelled = self._take_pending((message.params or {}).get("requestId"))
            if end_its_stream := getattr(cancelled and cancelled.metadata, "on_request_unanswered", None):
                await end_its_stream()
        return item

    async def _carry(self, item: SessionMessage, outgoing: Any) -> None:
        while True:
            headers = None
            if isinstance(message := item.message, types.JSONRPCRequest) and self._proxy.upstream.server.url:
                tool = self._overlay.tools.get(str((message.params or {}).get("name")), {})
                headers = routing_headers(
                    message, self._version, message.method == "tools/call" and tool.get("inputSchema")
                )
            await outgoing.send(SessionMessage(message, ClientMessageMetadata(headers=headers)))
            item = await self._next_from_client()

    async def _carry_back(self, incoming: Any) -> None:
        async for item in incoming:
            if isinstance(item, Exception):
                continue  # Noise on the server's standard output.
            if isinstance(message := item.message, types.JSONRPCResponse | types.JSONRPCError):
                await self._answer(message)
            else:
                await self._pass_on(message)
            if getattr(item.metadata, "error_type", None) is SessionNotFoundError:
                raise TaskError("it has ended the session")
        raise TaskError("it has exited or closed the connection")

    async def _answer(self, answer: types.JSONRPCResponse | types.JSONRPCError) -> None:
        item = self._pending.get(answer.id)
        if item and isinstance(request := item.message, types.JSONRPCRequest):
            if isinstance(answer, types.JSONRPCResponse):
                await self._amend(request, answer.result)
            elif answer.error.code == types.METHOD_NOT_FOUND and _listens_for_tools(request):
                # Its tools never change, but their lessons do.
                wanted = {"notifications": {"toolsListChanged": True}}
                await self._notify(_ACKNOWLEDGED, wanted | {"_meta": {SUBSCRIPTION_ID_META_KEY: request.id}})
                return
            else:
                self._overlay.note_error(request, answer.error)
        self._take_pending(answer.id)
        await self._send(answer)

    async def _amend(self, request: types.JSONRPCRequest, result: Json) -> None:
        if request.method in (*HANDSHAKES, "tools/list"):
            await self._proxy.follower.ready()
        if request.method == "initialize":
            self._version = str(result.get("protocolVersion", ""))
        try:
            self._overlay.amend(request, result)
        except Exception as error:
            # Whatever a server sends, the agent gets it.
            log.warning("Passed a result on with no lessons", cause=repr(error))

    async def _pass_on(self, message: types.JSONRPCRequest | types.JSONRPCNotification) -> None:
        params, requests = message.params or {}, self._requests()
        if message.method == _ACKNOWLEDGED:
            listening = mapping(params.get("_meta")).get(SUBSCRIPTION_ID_META_KEY)
            if any(each.id == listening and _listens_for_tools(each) for each in requests):
                params["notifications"] = mapping(params.get("notifications")) | {"toolsListChanged": True}
        # Over HTTP these travel on the stream of the request that they belong to. A client need have no other.
        if message.method == "notifications/progress":
            token = params.get("progressToken")
            requests = [
                each for each in requests if mapping((each.params or {}).get("_meta")).get("progressToken") == token
            ]
        elif not (isinstance(message, types.JSONRPCRequest) or message.method == "notifications/message"):
            requests = []
        await self._send(message, ServerMessageMetadata(related_request_id=requests[-1].id) if requests else None)

    async def _announce(self) -> None:
        while True:
            await self._moved.wait()
            self._moved.clear()
            if self._version and self._overlay.tools:
                await self._notify(_TOOLS_CHANGED, None)
            for request in filter(_listens_for_tools, self._requests()):
                await self._notify(_TOOLS_CHANGED, {"_meta": {SUBSCRIPTION_ID_META_KEY: request.id}})

    async def _fail_pending(self, cause: BaseException) -> TaskError:
        why = "it has closed the connection" if isinstance(cause, _CLOSED) else str(cause) or repr(cause)
        failure = TaskError(
            f"The MCP server behind the proxy is gone: {shorten(self._proxy.upstream.mask.hide_all(why), 300)}"
        )
        error = types.ErrorData(code=types.CONNECTION_CLOSED, message=str(failure))
        for request in self._requests():
            self._overlay.note_error(request, error)
            await self._send(types.JSONRPCError(jsonrpc="2.0", id=request.id, error=error))
        return failure

    def _requests(self) -> list[types.JSONRPCRequest]:
        return [each.message for each in self._pending.values() if isinstance(each.message, types.JSONRPCRequest)]

    def _take_pending(self, request_id: Any) -> SessionMessage | None:
        return self._pending.pop(request_id, None) if isinstance(request_id, str | int) else None

    async def _notify(self, method: str, params: Json | None) -> None:
        fields: Json = {"params": params} if params else {}
        await self._send(types.JSONRPCNotification(jsonrpc="2.0", method=method, **fields))

    async def _send(self, message: types.JSONRPCMessage, metadata: ServerMessageMetadata | None = None) -> None:
        with suppress(*_CLOSED):  # The client has left, and its own stream says so next.
            await self._to_client.send(SessionMessage(message, metadata))


def _listens_for_tools(request: types.JSONRPCRequest) -> bool:
    return request.method == _LISTEN and bool(
        mapping((request.params or {}).get("notifications")).get("toolsListChanged")
    )
