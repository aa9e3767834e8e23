"""Signing in with a token or through OIDC, and signing out."""

import secrets
import time
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from preping import v1
from preping.errors import AccessError, AuthenticationError, InvalidRequestError, RefusedError
from preping.runtime.guard import hashed
from preping_cli.web.caller import store_as, store_for
from preping_cli.web.console import render
from preping_cli.web.signin.cookies import ATTEMPT, SESSION, VISITOR
from preping_cli.web.signin.forms import checked_form, csrf_for
from preping_cli.web.signin.gate import gated
from preping_cli.web.signin.redirects import SIGN_IN, local_path, to_sign_in
from preping_cli.web.site import site_of

if TYPE_CHECKING:
    from preping_cli.web.signin.provider import Provider

_OIDC, _CALLBACK = f"{SIGN_IN}/oidc", f"{SIGN_IN}/oidc/callback"
_ATTEMPT_SECONDS = 600
_MAX_FORM_BYTES = 2**15
# A link names one of these, so that it cannot put words of its own on the page.
_REFUSALS = {
    "token": "The token is wrong, has expired or was revoked. A link that Preping printed ends when Preping stops.",
    "role": "That token is an agent's: it reads playbooks, and may not see runs or history. "
    "Sign in with a token that has the viewer role or a higher one.",
}


async def show_form(request: Request) -> Response:
    token, wanted = request.query_params.get("token", ""), local_path(request.query_params.get("next"))
    # Another site's link only fills in the form, or it could sign a person in as someone else.
    if token and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return await _with_token(request, token, wanted)
    visitor = VISITOR.read(request) or secrets.token_hex(16)
    refusal = _REFUSALS.get(request.query_params.get("refused", ""))
    values = {"csrf": csrf_for(visitor), "token": token, "next": wanted, "refusal": refusal}
    # The provider sends a person back to the public URL, so the attempt's cookie has to be set there.
    oidc = site_of(request).provider and f"{site_of(request).url}{_OIDC}?next={quote(wanted)}"
    response = render(request, "signin/sign_in.html", 200, oidc=oidc, **values)
    VISITOR.write(request, response, visitor)
    return response


async def sign_in(request: Request) -> Response:
    form = await checked_form(request, VISITOR.read(request), _MAX_FORM_BYTES)
    return await _with_token(request, str(form.get("token", "")), local_path(form.get("next")))


async def leave_for_provider(request: Request) -> Response:
    seed, wanted = secrets.token_hex(32), local_path(request.query_params.get("next"))
    response = RedirectResponse(await _provider(request).authorization_url(_callback_url(request), seed), 303)
    ATTEMPT.write(request, response, f"{seed}.{quote(wanted, safe='')}", _ATTEMPT_SECONDS)
    return response


async def return_from_provider(request: Request) -> Response:
    provider, (seed, _, wanted) = _provider(request), ATTEMPT.read(request).partition(".")
    person = await provider.person(_callback_url(request), seed, request.query_params)
    session = await store_as(request, provider.voucher).access.StartSession(v1.StartSessionRequest(identity=person))
    ATTEMPT.clear(request, response := _signed_in(request, session, local_path(unquote(wanted))))
    return response


async def sign_out(request: Request) -> Response:
    with suppress(InvalidRequestError):  # The cookie held something else than a session.
        await store_for(request).access.EndSession(v1.EndSessionRequest())
    SESSION.clear(request, response := to_sign_in())
    return response


async def _with_token(request: Request, token: str, wanted: str) -> Response:
    token = site_of(request).aliases.get(hashed(token.strip()), token.strip())
    try:
        session = await store_as(request, token).access.StartSession(v1.StartSessionRequest())
    except (AuthenticationError, RefusedError):
        return to_sign_in(wanted, refused="token")
    except AccessError:
        return to_sign_in(wanted, refused="role")
    return _signed_in(request, session, wanted)


def _provider(request: Request) -> "Provider":
    if provider := site_of(request).provider:
        return provider
    raise HTTPException(404, "This console has no OIDC provider. Sign in with a token.")


def _callback_url(request: Request) -> str:
    return (site_of(request).url or f"{request.scope['scheme']}://{request.headers['host']}") + _CALLBACK


def _signed_in(request: Request, session: v1.StartSessionResponse, wanted: str) -> Response:
    response = RedirectResponse(wanted, 303)
    SESSION.write(request, response, session.secret, session.token.expire_time.seconds - int(time.time()))
    return response


ROUTES = [
    Route(SIGN_IN, show_form),
    Route(SIGN_IN, sign_in, methods=["POST"]),
    Route(_OIDC, leave_for_provider),
    Route(_CALLBACK, return_from_provider),
    gated(Route("/sign-out", sign_out, methods=["POST"])),
]
