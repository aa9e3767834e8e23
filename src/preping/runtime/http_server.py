"""Serves an ASGI application inside a process that decides for itself when to stop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from preping.errors import ConfigError


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(address: str, setting: str) -> socket.socket:
    """`setting` is where the user gave the address."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal()):
        raise ConfigError(f"{setting} takes HOST:PORT, such as 127.0.0.1:8080, and not '{address}'.")
    try:
        return socket.create_server(
            (host.strip("[]"), int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {address} ({setting}): {error}") from None


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, certificate: Path | None = None, key: Path | None = None, **options: Any
) -> AsyncIterator[None]:
    """`options` are uvicorn's."""
    options |= {"ssl_certfile": certificate, "ssl_keyfile": key} if certificate else {}
    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=2, **options)
    try:
        config.load()  # Left to the server's task, a failure would leave a port that never answers.
    except OSError as error:
        raise ConfigError(f"--http cannot use PREPING_TLS_CERT and PREPING_TLS_KEY: {error}") from None
    # Without it, a response's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    running = asyncio.create_task((server := _Server(config)).serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running
