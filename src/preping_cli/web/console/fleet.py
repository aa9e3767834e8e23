"""Every environment at a glance."""

from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping_cli.web.caller import store_for
from preping_cli.web.console.inputs import choice, matches
from preping_cli.web.console.paging import page_of
from preping_cli.web.console.rendering import render

_SHOWN: dict[str, Callable[[v1.Environment], bool]] = {
    "all": lambda each: True,
    "review": lambda each: bool(each.head.held),
    "failing": lambda each: each.last_run.state == v1.RUN_STATE_FAILED or bool(each.last_verification.failing),
    "running": lambda each: each.last_run.state == v1.RUN_STATE_RUNNING,
}
_ORDERS: dict[str, Callable[[v1.Environment], Any]] = {
    "name": lambda each: each.head.name.casefold(),
    "live": lambda each: each.head.bullets,
    "review": lambda each: len(each.head.held),
    "run": lambda each: each.last_run.update_time.ToNanoseconds(),
    "verify": lambda each: (len(each.last_verification.failing), each.last_verification.time.seconds),
    "coverage": lambda each: each.coverage,
    "cost": lambda each: (each.cost, each.tokens),
}
_SORTS = [f"{sign}{order}" for order in _ORDERS for sign in ("", "-")]


async def fleet(request: Request) -> Response:
    asked = request.query_params
    query, show, sort = asked.get("q", ""), choice(asked, "show", _SHOWN, "all"), choice(asked, "sort", _SORTS, "name")
    everything = (await store_for(request).fleet.ListEnvironments(v1.ListEnvironmentsRequest())).environments
    found = [each for each in everything if _SHOWN[show](each) and matches(query, each.head.name)]
    found.sort(key=_ORDERS[sort.removeprefix("-")], reverse=sort.startswith("-"))
    counts = {name: sum(map(test, everything)) for name, test in _SHOWN.items()}
    return render(request, "fleet.html", page=page_of(request, found), counts=counts, query=query, show=show, sort=sort)


ROUTES = [Route("/", fleet)]
