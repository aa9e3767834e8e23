"""The proxy on Streamable HTTP. Each session has its own connection with the server."""

import asyncio
import hmac
import secrets
from collections.abc import Sequence

import anyio
import structlog
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from preping.errors import TaskError
from preping.runtime.address import MAX_MESSAGE_BYTES
from preping_solver.proxy.overlay import Proxy
from preping_solver.proxy.peers import Transport
from preping_solver.proxy.relay import Relay

log = structlog.get_logger()

PATH = "/mcp"
MAX_SESSIONS = 100

_IDLE_SECONDS = 1800
_LAST_WORDS_SECONDS = 0.5
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Sessions:
    def __init__(self, proxy: Proxy, token: str, hosts: Sequence[str]) -> None:
        self._proxy, self._authorization = proxy, f"Bearer {token}".encode()
        names = [f"{host}{port}" for host in (*_LOOPBACK, *hosts) for port in ("", ":*")]
        origins = [f"{scheme}://{name}" for name in names for scheme in ("http", "https")]
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=names, allowed_origins=origins)
        )
        self._transports: dict[str, StreamableHTTPServerTransport] = {}
        self._relays: set[asyncio.Task[None]] = set()
        self._limited = RequestBodyLimitMiddleware(self._handle, MAX_MESSAGE_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._refusal(Request(scope)) or self._limited)(scope, receive, send)

    async def close(self) -> None:
        for transport in list(self._transports.values()):
            await transport.terminate()
        await asyncio.gather(*self._relays)

    async def _refusal(self, request: Request) -> Response | None:
        if foreign := await self._security.validate_request(request):
            return _error(foreign.status_code, f"{bytes(foreign.body).decode()}. --allow-host adds a name.")
        if not hmac.compare_digest(request.headers.get("authorization", "").encode(), self._authorization):
            return _error(401, "The bearer token is missing or wrong. It is the proxy's PREPING_PROXY_TOKEN.")
        return None if request.scope["path"].rstrip("/") == PATH else _error(404, f"The proxy is at {PATH}.")

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (session := Request(scope).headers.get(MCP_SESSION_ID_HEADER)) is not None:
            known = self._transports.get(session)
            await (known.handle_request if known else _error(404, "The session has ended."))(scope, receive, send)
        elif len(self._transports) >= MAX_SESSIONS:
            await _error(503, f"The proxy has its limit of {MAX_SESSIONS} sessions.")(scope, receive, send)
        else:
            await self._begin(scope, receive, send)

    async def _begin(self, scope: Scope, receive: Receive, send: Send) -> None:
        session, connected = secrets.token_hex(16), asyncio.Future[Relay]()
        transport = self._transports[session] = StreamableHTTPServerTransport(session, idle_timeout=_IDLE_SECONDS)
        self._relays.add(task := asyncio.create_task(self._relay(session, transport, connected)))
        task.add_done_callback(self._relays.discard)
        relay = await connected
        try:
            await transport.handle_request(scope, receive, send)
        finally:
            # The transport refuses all but `initialize` here, which is how a client's `server/discover` falls back.
            if not relay.has_begun:
                await transport.terminate()

    async def _relay(
        self, session: str, transport: StreamableHTTPServerTransport, connected: "asyncio.Future[Relay]"
    ) -> None:
        async with transport.connect() as streams:
            connected.set_result(relay := Relay(self._proxy, Transport(streams)))
            try:
                with transport.idle_scope or anyio.CancelScope():
                    await relay.run()
            except TaskError as error:
                log.warning("A session has ended", cause=str(error))
                await asyncio.sleep(_LAST_WORDS_SECONDS)  # Its open requests are being sent that error.
            finally:
                del self._transports[session]
                await transport.terminate()


def _error(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
