"""Named tokens, and the log of tokens and sign-ins."""

import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping.errors import PrepingError
from preping.runtime.access import GRANTABLE
from preping_cli.web.caller import store_for
from preping_cli.web.console.inputs import choice, number, typed_in
from preping_cli.web.console.log import events_of
from preping_cli.web.console.rendering import REFUSALS, redirect, render_form


async def tokens(
    request: Request, error: PrepingError | None = None, made: v1.CreateTokenResponse | None = None
) -> Response:
    listing = await store_for(request).access.ListTokens(v1.ListTokensRequest())
    values = {"made": made, "typed": {} if made else await typed_in(request), "roles": GRANTABLE, "now": time.time()}
    events = await events_of(request, "")
    return render_form(request, "tokens.html", error, tokens=listing.tokens, events=events, **values)


async def change(request: Request) -> Response:
    typed, service = await typed_in(request), store_for(request).access
    try:
        if choice(typed, "action", ("create", "revoke")) == "revoke":
            await service.RevokeToken(v1.RevokeTokenRequest(token_name=typed.get("token", "")))
            return redirect("tokens", done="revoke")
        patterns = typed.get("environments", "").replace(",", " ").split()
        grant = v1.Grant(role=GRANTABLE[choice(typed, "role", GRANTABLE)], environments=patterns)
        wanted = v1.CreateTokenRequest(token_name=typed.get("name", "").strip(), grant=grant)
        if days := number(typed, "days"):
            wanted.expire_time.seconds = int(time.time()) + days * 86_400
        made = await service.CreateToken(wanted)
    except REFUSALS as error:
        return await tokens(request, error)
    # With no redirect, since the secret must be in no address.
    return await tokens(request, made=made)


ROUTES = [Route("/tokens", tokens), Route("/tokens", change, methods=["POST"])]
