"""The audit log."""

from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping_cli.web.caller import store_for
from preping_cli.web.console import paging
from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.inputs import number
from preping_cli.web.console.rendering import render


async def log(request: Request) -> Response:
    env = await environment_of(request)
    return render(request, "log.html", env=env, events=await events_of(request, env.head.name))


async def events_of(request: Request, name: str) -> Sequence[v1.Event]:
    wanted = v1.ListEventsRequest(name=name, page_size=paging.SIZE, before=number(request.query_params, "before"))
    return (await store_for(request).access.ListEvents(wanted)).events


ROUTES = [Route("/playbooks/{name}/log", log)]
