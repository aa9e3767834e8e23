"""The routes of the HTTP API."""

import re

from grpc_health.v1 import health_pb2
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from preping import v1
from preping.errors import InvalidRequestError, UnavailableError
from preping.plain import to_plain
from preping.playbook.stand_ins import meanings_in
from preping.text import count_tokens, printable_json
from preping_cli.flags import MAX_INT32
from preping_cli.web import openapi
from preping_cli.web.caller import store_for
from preping_cli.web.negotiation import conditional, preferred
from preping_cli.web.openapi import JSON, MARKDOWN, VERSION_HEADER


async def list_playbooks(request: Request) -> Response:
    listing = await store_for(request).playbooks.ListPlaybooks(v1.ListPlaybooksRequest())
    return conditional(request, JSONResponse(printable_json(to_plain(listing))))


async def get_playbook(request: Request) -> Response:
    as_json = preferred(request, (MARKDOWN, JSON)) == JSON
    wanted = v1.GetPlaybookRequest(
        name=request.path_params["name"],
        version=_number(request, "version"),
        query=request.query_params.get("query", ""),
        tools=filter(None, map(str.strip, ",".join(request.query_params.getlist("tools")).split(","))),
        max_tokens=_number(request, "max_tokens"),
        view=v1.VIEW_STRUCTURED if as_json else v1.VIEW_RENDERED,
    )
    found = await store_for(request).playbooks.GetPlaybook(wanted)
    whole = _json(found.playbook) if as_json else _markdown(found.text, wanted.max_tokens)
    wanted.version = found.version
    response = conditional(request, whole, wanted.SerializeToString())
    response.headers[VERSION_HEADER] = str(found.version)
    return response


async def get_document(request: Request) -> Response:
    return conditional(request, JSONResponse(openapi.document()))


async def check_health(request: Request) -> Response:
    health = await request.app.state.health.Check(health_pb2.HealthCheckRequest())
    if health.status != health_pb2.HealthCheckResponse.SERVING:
        raise UnavailableError("The memory store is stopping.")
    return JSONResponse({"status": "ok"})


def _number(request: Request, name: str) -> int:
    given = request.query_params.get(name, "0")
    if not re.fullmatch("[0-9]{1,10}", given) or int(given) > MAX_INT32:
        raise InvalidRequestError(f"{name} takes a whole number from 0 to {MAX_INT32}, and not {given[:40]!r}.")
    return int(given)


def _json(playbook: v1.Playbook) -> Response:
    return JSONResponse(to_plain(playbook) | {"stand_ins": meanings_in(playbook.bullets)})


def _markdown(text: str, max_tokens: int) -> Response:
    # Even the title could be over a tiny budget.
    return Response("" if 0 < max_tokens < count_tokens(text) else text, media_type=MARKDOWN)


ROUTES = [
    Route("/v1/playbooks", list_playbooks),
    Route("/v1/playbooks/{name}", get_playbook),
    Route(openapi.PATH, get_document),
    Route("/healthz", check_health),
]
