"""A playbook's history: comparing versions, and going back to one."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping.errors import PrepingError
from preping.playbook.difference import Difference
from preping_cli.web.caller import store_for
from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.inputs import choice, expected_live, number, typed_in
from preping_cli.web.console.paging import page_of
from preping_cli.web.console.rendering import REFUSALS, redirect, render, render_form


async def versions(request: Request, error: PrepingError | None = None) -> Response:
    env, listing = await environment_of(request), v1.ListVersionsResponse()
    if env.head.latest:
        listing = await store_for(request).versions.ListVersions(v1.ListVersionsRequest(name=env.head.name))
    return render_form(request, "versions.html", error, env=env, page=page_of(request, listing.versions))


async def move_live(request: Request) -> Response:
    typed, name, service = await typed_in(request), request.path_params["name"], store_for(request).versions
    action, live = choice(typed, "action", ("rollback", "promote")), expected_live(typed)
    try:
        if action == "rollback":
            await service.Rollback(v1.RollbackRequest(name=name, expected_live=live))
        else:
            await service.Promote(
                v1.PromoteRequest(name=name, version=number(typed, "version", None), expected_live=live)
            )
    except REFUSALS as error:
        return await versions(request, error)
    return redirect("playbooks", name, "versions", done=action)


async def compare(request: Request) -> Response:
    env, store = await environment_of(request), store_for(request)
    after = await store.version(env.head.name, number(request.query_params, "to"))
    old = number(request.query_params, "from", after.live_then)
    before = await store.version(env.head.name, old) if old else v1.Playbook()
    difference = Difference.between(before, after)
    page = page_of(request, difference.changes())
    return render(request, "compare.html", env=env, page=page, old=old, new=after.version, difference=difference)


ROUTES = [
    Route("/playbooks/{name}/versions", versions),
    Route("/playbooks/{name}/versions", move_live, methods=["POST"]),
    Route("/playbooks/{name}/compare", compare),
]
