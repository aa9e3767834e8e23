"""The ways to give a playbook to an agent."""

import shlex

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.rendering import render
from preping_cli.web.site import site_of


async def connect(request: Request) -> Response:
    env = await environment_of(request)
    origin = site_of(request).url or f"{request.url.scheme}://{request.url.netloc}"
    return render(request, "connect.html", env=env, url=shlex.quote(f"{origin}/v1/playbooks/{env.head.name}"))


ROUTES = [Route("/playbooks/{name}/connect", connect)]
