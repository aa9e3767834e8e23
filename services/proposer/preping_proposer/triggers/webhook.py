"""CloudEvents over HTTP, from a sender that has the webhook's token."""

import asyncio
import hmac

from cloudevents.core.bindings import http
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from preping.config import secrets
from preping.config.triggers import Webhook
from preping.errors import ConfigError, InvalidRequestError, UnavailableError
from preping.runtime import http_server
from preping_proposer.triggers.events import MAX_BYTES
from preping_proposer.triggers.intake import Intake, note


async def serve(webhook: Webhook, intake: Intake) -> None:
    if not (token := secrets.resolve(webhook.token).strip()):
        raise ConfigError("triggers.webhook.token is empty.")

    async def receive(request: Request) -> JSONResponse:
        if not hmac.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
            return JSONResponse({"error": note("webhook", "unauthenticated")}, 401, {"WWW-Authenticate": "Bearer"})
        if (body := await _read(request)) is None:
            return JSONResponse({"error": note("webhook", "too_large")}, 413)
        message = http.HTTPMessage(dict(request.headers), body)
        try:
            return JSONResponse(
                {"result": await intake.take_cloud_event("webhook", lambda: http.from_http_event(message))}, 202
            )
        except (InvalidRequestError, UnavailableError) as error:
            return JSONResponse({"error": str(error)}, 400 if isinstance(error, InvalidRequestError) else 503)

    app = Starlette(routes=[Route("/events", receive, methods=["POST"])])
    async with http_server.serving(app, http_server.listen(webhook.listen, "triggers.webhook.listen")):
        await asyncio.Event().wait()


async def _read(request: Request) -> bytes | None:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BYTES:
            return None
    return body
