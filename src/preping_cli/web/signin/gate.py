"""What has to hold before a route of the console runs."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from preping import v1
from preping.errors import AuthenticationError
from preping.runtime.guard import PREFIX
from preping_cli.web.caller import store_as
from preping_cli.web.signin.cookies import SESSION
from preping_cli.web.signin.forms import checked_form, csrf_for

_MAX_FORM_BYTES = 2**23


def gated(route: BaseRoute) -> BaseRoute:
    """It wraps the endpoint and not the application, so that both have one request, whose form is read once."""
    if isinstance(route, Mount | Route) and f"{route.path}/".startswith("/static/"):
        return route
    if not isinstance(route, Route):
        raise TypeError(f"Only a Route can be put behind the sign-in, and not {route!r}.")

    async def endpoint(request: Request) -> Response:
        await recognize(request)
        if request.method not in ("GET", "HEAD"):
            await checked_form(request, request.state.session, _MAX_FORM_BYTES)
        response: Response = await route.endpoint(request)
        return response

    return Route(route.path, endpoint, methods=route.methods, name=route.name)


async def recognize(request: Request) -> None:
    """Puts `identity`, `session` and `csrf` in the request's state, or raises AuthenticationError."""
    # An open server would take any other secret for an anonymous caller's.
    if not (secret := SESSION.read(request)).startswith(PREFIX):
        raise AuthenticationError("Nobody is signed in.")
    request.state.identity = (await store_as(request, secret).access.Identify(v1.IdentifyRequest())).identity
    request.state.session, request.state.csrf = secret, csrf_for(secret)
