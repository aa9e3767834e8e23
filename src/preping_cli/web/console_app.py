"""Puts the console's routes behind the sign-in, with errors as pages and the check of Host."""

from contextlib import suppress
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from preping.errors import AuthenticationError, PrepingError
from preping.runtime.channel import Store
from preping_cli.web import console
from preping_cli.web.errors import explained
from preping_cli.web.signin import routes as signin
from preping_cli.web.signin.gate import gated, recognize
from preping_cli.web.signin.redirects import page_of, to_sign_in
from preping_cli.web.site import Site, site_of

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # With no-referrer, a browser would send its forms with an Origin of null.
    "Referrer-Policy": "same-origin",
}


def create_console(store: Store, site: Site) -> Starlette:
    handlers: dict[Any, Any] = {
        AuthenticationError: _signed_out,
        PrepingError: _failed,
        HTTPException: _refused,
        Exception: _failed,
    }
    routes = [*signin.ROUTES, *map(gated, console.ROUTES)]
    app = Starlette(routes=routes, middleware=[Middleware(_for_own_hosts)], exception_handlers=handlers)
    app.router.redirect_slashes = False
    app.state.store, app.state.site = store, site
    return app


async def _signed_out(request: Request, error: AuthenticationError) -> Response:
    return to_sign_in(page_of(request))


async def _failed(request: Request, error: Exception) -> Response:
    return console.error_page(request, *explained(request, error))


async def _refused(request: Request, error: HTTPException) -> Response:
    with suppress(PrepingError):  # The page keeps its navigation for whoever is signed in.
        await recognize(request)
    is_unrouted = error.detail == "Not Found"
    cause = f"There is no page at {request.scope['path'][:80]}." if is_unrouted else error.detail
    response = console.error_page(request, error.status_code, cause)
    response.headers.update(error.headers or {})
    return response


def _for_own_hosts(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if site_of(request).has_host(host := request.headers.get("host", "")):
            return await app(scope, receive, send)
        cause = f"The console does not answer to the Host {host[:80]!r}. Set PREPING_CONSOLE_URL to its public URL."
        # Not a page, whose style sheet would be refused too.
        return await PlainTextResponse(cause, 403)(scope, receive, send)

    return guarded
