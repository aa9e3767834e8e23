"""Puts the routes together, with what holds for all of them: errors as JSON, headers, and the check of Host."""

import ipaddress
import re
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health_pb2_grpc
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from preping.errors import PrepingError
from preping.runtime.channel import Store
from preping_cli.web import api, openapi

log = structlog.get_logger()

# Every response has these, unless its route sets its own.
DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Link": f'<{openapi.PATH}>; rel="service-desc"',
    "X-Content-Type-Options": "nosniff",
}
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ABORTED": 409,
    "FAILED_PRECONDITION": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}
_ERROR_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="preping"'}, 503: {"Retry-After": "1"}}


def create_app(channel: grpc.aio.Channel, *, local_only: bool) -> ASGIApp:
    """With `local_only`, it answers only requests that are addressed to loopback."""
    handlers: dict[Any, Any] = {PrepingError: _failed, HTTPException: _unrouted, Exception: _crashed}
    app = Starlette(routes=api.ROUTES, exception_handlers=handlers)
    app.router.redirect_slashes = False  # Behind a proxy, the redirect would name the wrong scheme.
    app.state.store, app.state.health = Store(channel), health_pb2_grpc.HealthStub(channel)
    return _with_default_headers(_for_loopback(app) if local_only else app)


def _error(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status, _ERROR_HEADERS.get(status))


async def _failed(request: Request, error: PrepingError) -> Response:
    return _error(_STATUSES.get(error.status, 500), str(error))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    cause = f"{error.detail}: {request.method[:20]} {request.scope['path'][:80]!r}. {openapi.PATH} lists the routes."
    return JSONResponse({"error": cause}, error.status_code, error.headers)


async def _crashed(request: Request, error: Exception) -> Response:
    log.error("request failed", path=request.scope["path"][:200], exc_info=error)
    return _error(500, "An internal error; the service's log has the cause.")


def _for_loopback(app: ASGIApp) -> ASGIApp:
    """Otherwise a web page could point its own name at 127.0.0.1, and read the answers."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "")
        if _names_loopback(host):
            return await app(scope, receive, send)
        cause = f"With no tokens, only a Host of localhost or a loopback address is served, and not {host[:80]!r}."
        return await _error(403, cause)(scope, receive, send)

    return guarded


def _names_loopback(host: str) -> bool:
    name = re.sub(r":\d*$", "", host).strip("[]").lower()
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _with_default_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return wrapped
