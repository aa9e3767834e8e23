"""An environment's runs, and starting another."""

import secrets
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping.config.run import as_struct
from preping.errors import InvalidRequestError, PrepingError
from preping_cli.web.caller import store_for
from preping_cli.web.console import paging
from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.inputs import choice, number, typed_in
from preping_cli.web.console.rendering import REFUSALS, redirect, render_form


async def history(request: Request, error: PrepingError | None = None) -> Response:
    env, after = await environment_of(request), request.query_params.get("after", "")
    wanted = v1.ListRunsRequest(name=env.head.name, page_size=paging.SIZE, page_token=after)
    listing, typed = await store_for(request).runs.ListRuns(wanted), await typed_in(request)
    # With this id, a form that is sent twice starts one run.
    return render_form(request, "runs.html", error, env=env, listing=listing, typed=typed, once=secrets.token_hex(8))


async def start(request: Request) -> Response:
    typed = await typed_in(request)
    action = choice(typed, "action", ("build", "verify"))
    try:
        wanted = v1.StartRunRequest(
            name=request.path_params["name"],
            settings=as_struct({"practice": _limits(typed)}),
            fresh="fresh" in typed,
            verify=action == "verify",
            request_id=typed.get("once", ""),
        )
        run = (await store_for(request).runs.StartRun(wanted)).run
    except REFUSALS as error:
        return await history(request, error)
    return redirect("runs", run.id)


def _limits(typed: Mapping[str, str]) -> dict[str, float]:
    limits: dict[str, float] = {key: number(typed, key) for key in ("iterations", "tasks") if typed.get(key)}
    if cost := typed.get("max_cost"):
        try:
            limits["max_cost"] = float(cost)
        except ValueError:
            raise InvalidRequestError(f"The most to spend is a number of dollars, and not {cost[:40]!r}.") from None
    return limits


ROUTES = [Route("/playbooks/{name}/runs", history), Route("/playbooks/{name}/runs", start, methods=["POST"])]
