"""The environment that a page under /playbooks/NAME is about."""

from starlette.requests import Request

from preping import v1
from preping.errors import NotFoundError
from preping_cli.web.caller import store_for


async def environment_of(request: Request) -> v1.Environment:
    name = request.path_params["name"]
    listing = await store_for(request).fleet.ListEnvironments(v1.ListEnvironmentsRequest(name=name))
    if not listing.environments:
        raise NotFoundError(f"There is no environment named {name[:80]!r}.")
    return listing.environments[0]
