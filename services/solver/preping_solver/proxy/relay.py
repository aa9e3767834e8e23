"""Carries one client's messages to its own connection with the server, and back. It never repeats one."""

import asyncio
from contextlib import suppress
from typing import Any

import structlog
from mcp import types
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from preping.errors import TaskError, innermost
from preping.text import mapping, shorten
from preping_solver.proxy.overlay import HANDSHAKES, Overlay, Proxy
from preping_solver.proxy.peers import Json, Message, Peer
from preping_solver.proxy.upstream import routing_headers

log = structlog.get_logger()

_LISTEN = "subscriptions/listen"
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_TOOLS_CHANGED = "notifications/tools/list_changed"


class Relay:
    def __init__(self, proxy: Proxy, client: Peer, linger: float = 0) -> None:
        """`linger` is how long answers may still go to a client that will send no more."""
        self._proxy, self._client, self._linger, self._overlay = proxy, client, linger, Overlay(proxy)
        # The client's requests that have no answer yet, oldest first.
        self._pending: dict[Any, Message] = {}
        # The protocol's version, where a handshake settled it. Newer clients name it in each request.
        self._version = ""
        self._moved, self._answered = asyncio.Event(), asyncio.Event()
        self._client_has_left = False

    @property
    def has_begun(self) -> bool:
        return bool(self._version)

    async def run(self) -> None:
        """Until the client leaves. If the server does first, each open request fails, and TaskError is raised."""
        if (first := await self._next_from_client()) is None:
            return
        try:
            with self._proxy.follower.telling(self._moved):
                async with self._proxy.upstream.open() as server, asyncio.TaskGroup() as tasks:
                    others = [tasks.create_task(self._carry_back(server)), tasks.create_task(self._announce())]
                    await self._carry(first, server)
                    await self._await_answers()
                    for other in others:
                        other.cancel()
        except Exception as error:
            if self._pending or not self._client_has_left:
                raise await self._fail_pending(innermost(error)) from None

    async def _next_from_client(self) -> Message | None:
        try:
            message = await self._client.receive()
        except EOFError:
            self._client_has_left = True
            return None
        if message.method and message.id is not None:
            self._pending[message.id] = message
            self._overlay.note_request(message)
        elif message.method == "notifications/cancelled":
            cancelled = self._pending.pop(Message({"id": message.params.get("requestId")}).id, None)
            if cancelled and cancelled.close_stream:
                await cancelled.close_stream()
        return message

    async def _carry(self, message: Message | None, server: Peer) -> None:
        while message:
            if self._proxy.upstream.server.url:
                tool = self._overlay.tools.get(str(message.params.get("name")), {})
                message.headers = routing_headers(message, self._version, tool.get("inputSchema"))
            try:
                await server.send(message)
            except ValueError:
                await self._fail(
                    message.id, types.PARSE_ERROR, "HTTP cannot carry this: it is not one JSON-RPC message."
                )
            message = await self._next_from_client()

    async def _await_answers(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._linger):
                while any(request.method != _LISTEN for request in self._pending.values()):
                    self._answered.clear()
                    await self._answered.wait()

    async def _carry_back(self, server: Peer) -> None:
        while True:
            message = await server.receive()
            request = None if message.method else self._pending.get(message.id)
            if not request:
                self._prepare(message)
            elif mapping(message.body.get("error")).get("code") == types.METHOD_NOT_FOUND and _listens(request):
                # Its tools never change, but their lessons do.
                await self._notify(_ACKNOWLEDGED, request, notifications={"toolsListChanged": True})
                continue
            else:
                await self._amend(request, message)
            await self._deliver(message, request)

    async def _deliver(self, message: Message, request: Message | None) -> None:
        try:
            await self._client.send(message)
        except ValueError:
            if request:
                await self._fail(request.id, types.PARSE_ERROR, "The server answered, but not in valid JSON-RPC.")
        if request and self._pending.get(request.id) is request:
            del self._pending[request.id]
            self._answered.set()

    async def _amend(self, request: Message, answer: Message) -> None:
        if request.method in (*HANDSHAKES, "tools/list"):
            await self._proxy.follower.ready()
        if request.method == "initialize":
            self._version = str(mapping(answer.body.get("result")).get("protocolVersion", ""))
        try:
            if self._overlay.amend(request, answer.body):
                answer.line = b""
        except Exception as error:  # Whatever a server sends, the agent gets it.
            log.warning("Passed a result on with no lessons", cause=repr(error))

    def _prepare(self, message: Message) -> None:
        """For what the server sends unasked."""
        requests = list(self._pending.values())
        listening = [each for each in requests if each.id == message.meta.get(SUBSCRIPTION_ID_META_KEY)]
        if message.method == _ACKNOWLEDGED and any(map(_listens, listening)):
            message.params["notifications"] = mapping(message.params.get("notifications")) | {"toolsListChanged": True}
            message.line = b""
        # Over HTTP these travel on the stream of the request that they belong to. A client need have no other.
        if message.method == "notifications/progress":
            requests = [
                each for each in requests if each.meta.get("progressToken") == message.params.get("progressToken")
            ]
        elif not (message.method == "notifications/message" or (message.method and message.id is not None)):
            requests = []
        message.related = requests[-1].id if requests else None

    async def _announce(self) -> None:
        while True:
            await self._moved.wait()
            self._moved.clear()
            if self._version and self._overlay.tools:
                await self._client.send(Message({"jsonrpc": "2.0", "method": _TOOLS_CHANGED}))
            for request in list(filter(_listens, self._pending.values())):
                await self._notify(_TOOLS_CHANGED, request)

    async def _fail_pending(self, cause: BaseException) -> TaskError:
        why = "it has exited, or ended the session" if isinstance(cause, EOFError) else str(cause) or repr(cause)
        said = f"The MCP server behind the proxy is gone: {shorten(self._proxy.upstream.mask.hide_all(why), 300)}"
        for request in list(self._pending.values()):
            self._overlay.amend(request, {"error": {"message": said}})
            await self._fail(request.id, types.CONNECTION_CLOSED, said)
        return TaskError(said)

    async def _fail(self, request_id: Any, code: int, cause: str) -> None:
        self._pending.pop(request_id, None)
        await self._client.send(
            Message({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": cause}})
        )

    async def _notify(self, method: str, listening: Message, **params: Json) -> None:
        params["_meta"] = {SUBSCRIPTION_ID_META_KEY: listening.id}
        await self._client.send(Message({"jsonrpc": "2.0", "method": method, "params": params}))


def _listens(request: Message) -> bool:
    """For changes to the tools."""
    return request.method == _LISTEN and bool(mapping(request.params.get("notifications")).get("toolsListChanged"))
