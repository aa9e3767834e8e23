"""Puts the API and the console together, with the API's errors as JSON, its check of Host, and the headers."""

from collections.abc import Mapping
from typing import Any

import grpc
from grpc_health.v1 import health_pb2_grpc
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from preping.errors import PrepingError
from preping.runtime.channel import Store
from preping_cli.web import api, console_app, openapi
from preping_cli.web.errors import explained
from preping_cli.web.hosts import names_loopback
from preping_cli.web.site import Site

# Every response has these, unless its route sets its own.
DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Link": f'<{openapi.PATH}>; rel="service-desc"',
    "X-Content-Type-Options": "nosniff",
}
_ERROR_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="preping"'}, 503: {"Retry-After": "1"}}


def create_app(channel: grpc.aio.Channel, *, local_only: bool, site: Site | None = None) -> ASGIApp:
    """With `local_only`, the API answers only requests that are addressed to loopback."""
    for_programs, api_paths = _create_api(channel, local_only), {route.path for route in api.ROUTES}
    for_people = _with_headers(console_app.create_console(Store(channel), site or Site()), console_app.HEADERS)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"] in api_paths or f"{scope['path']}/".startswith("/v1/")
        await (for_programs if is_api else for_people)(scope, receive, send)

    return _with_headers(app, DEFAULT_HEADERS)


def _create_api(channel: grpc.aio.Channel, local_only: bool) -> ASGIApp:
    handlers: dict[Any, Any] = {PrepingError: _failed, HTTPException: _unrouted, Exception: _failed}
    app = Starlette(routes=api.ROUTES, exception_handlers=handlers)
    app.router.redirect_slashes = False  # Behind a proxy, the redirect would name the wrong scheme.
    app.state.store, app.state.health = Store(channel), health_pb2_grpc.HealthStub(channel)
    return _for_loopback(app) if local_only else app


def _error(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status, _ERROR_HEADERS.get(status))


async def _failed(request: Request, error: Exception) -> Response:
    return _error(*explained(request, error))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    cause = f"{error.detail}: {request.method[:20]} {request.scope['path'][:80]!r}. {openapi.PATH} lists the routes."
    return JSONResponse({"error": cause}, error.status_code, error.headers)


def _for_loopback(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "")
        if names_loopback(host):
            return await app(scope, receive, send)
        cause = f"With no tokens, only a Host of localhost or a loopback address is served, and not {host[:80]!r}."
        return await _error(403, cause)(scope, receive, send)

    return guarded


def _with_headers(app: ASGIApp, defaults: Mapping[str, str]) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in defaults.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return wrapped
