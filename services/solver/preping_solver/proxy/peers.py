"""The two ends of a relay. On stdio a message travels as the bytes that it came in, unless it is amended."""

import asyncio
import json
import os
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol, Self

import anyio
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, ServerMessageMetadata, SessionMessage

from preping.text import mapping

Json = dict[str, Any]

_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError, anyio.EndOfStream)


@dataclass
class Message:
    # Empty for a line that is not one JSON object, such as a batch.
    body: Json
    line: bytes = b""
    # Only HTTP needs these: a request's headers, the request on whose stream it travels, and how to close that stream.
    headers: dict[str, str] | None = None
    related: Any = None
    close_stream: Callable[[], Awaitable[None]] | None = None

    @classmethod
    def read(cls, line: bytes) -> Self:
        try:
            return cls(mapping(json.loads(line.decode(errors="replace"))), line)
        except (ValueError, RecursionError):
            return cls({}, line)

    @property
    def method(self) -> str:
        return str(self.body.get("method", ""))

    @property
    def id(self) -> Any:
        return self.body["id"] if isinstance(self.body.get("id"), str | int) else None

    @property
    def params(self) -> Json:
        return mapping(self.body.get("params"))

    @property
    def meta(self) -> Json:
        return mapping(self.params.get("_meta"))

    def encode(self) -> bytes:
        return self.line or f"{json.dumps(self.body)}\n".encode()


class Peer(Protocol):
    async def receive(self) -> Message:
        """Raises EOFError once it has gone."""

    async def send(self, message: Message) -> None:
        """To one that has gone, this does nothing. Raises ValueError if its transport cannot carry the message."""


class StandardStreams:
    """Threads read and write them, since the event loop cannot on Windows or where one is a file."""

    def __init__(self) -> None:
        self._lines, self._turn = asyncio.Queue[bytes](1), asyncio.Lock()
        self._output = os.fdopen(os.dup(1), "wb")
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()

    async def receive(self) -> Message:
        return _from_line(await self._lines.get())

    async def send(self, message: Message) -> None:
        async with self._turn:
            await asyncio.to_thread(self._write, message.encode())

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(Exception), os.fdopen(os.dup(0), "rb") as lines:  # The loop may have ended.
            for line in chain(lines, [b""]):
                asyncio.run_coroutine_threadsafe(self._lines.put(line), loop).result()

    def _write(self, line: bytes) -> None:
        with suppress(OSError):
            self._output.write(line)
            self._output.flush()


@dataclass
class Pipes:
    incoming: asyncio.StreamReader
    outgoing: asyncio.StreamWriter

    async def receive(self) -> Message:
        return _from_line(await self.incoming.readline())

    async def send(self, message: Message) -> None:
        with suppress(OSError):
            self.outgoing.write(message.encode())
            await self.outgoing.drain()


@dataclass
class Transport:
    """One of the SDK's, for either side of HTTP."""

    streams: TransportStreams
    # By request id: what a server's HTTP refusal said, which the SDK does not pass on.
    refusals: dict[Any, str] = field(default_factory=dict)
    _session_lost: bool = False

    async def receive(self) -> Message:
        while not self._session_lost:
            try:
                item = await self.streams[0].receive()
            except _CLOSED:
                break
            if not isinstance(item, Exception):  # The transport has answered for one that it could not read.
                self._session_lost = getattr(item.metadata, "error_type", None) is SessionNotFoundError
                return self._converted(item)
        raise EOFError

    async def send(self, message: Message) -> None:
        parsed = types.jsonrpc_message_adapter.validate_json(message.encode(), by_name=False)
        related = None if message.related is None else ServerMessageMetadata(related_request_id=message.related)
        with suppress(*_CLOSED):
            await self.streams[1].send(
                SessionMessage(parsed, related or ClientMessageMetadata(headers=message.headers))
            )

    def _converted(self, item: SessionMessage) -> Message:
        message = Message(item.message.model_dump(mode="json", by_alias=True, exclude_unset=True))
        message.close_stream = getattr(item.metadata, "on_request_unanswered", None)
        if "error" in message.body and message.id in self.refusals:
            message.body["error"]["message"] = self.refusals.pop(message.id)
        return message


def _from_line(line: bytes) -> Message:
    if not line:
        raise EOFError
    return Message.read(line if line.endswith(b"\n") else line + b"\n")
