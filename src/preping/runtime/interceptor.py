"""What happens around every RPC: the access check, and errors turned into status codes."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import grpc
import structlog

from preping.errors import PrepingError
from preping.runtime.access import Caller, authorize
from preping.runtime.channel import ERROR_TRAILER
from preping.text import clip

log = structlog.get_logger()


class Interceptor(grpc.aio.ServerInterceptor):
    def __init__(self, tokens: Mapping[str, Caller]) -> None:
        self._tokens = tokens

    async def intercept_service(self, continuation: Callable[..., Awaitable[Any]], details: Any) -> Any:
        handler = await continuation(details)
        if handler is None:
            return None
        authorization = dict(details.invocation_metadata).get("authorization", "")

        async def unary(request: Any, context: Any) -> Any:
            async with self._guard(details.method, authorization, context):
                return await handler.unary_unary(request, context)

        async def stream(request: Any, context: Any) -> None:
            async with self._guard(details.method, authorization, context):
                responses = (handler.unary_stream or handler.stream_stream)(request, context)
                if isinstance(responses, AsyncIterator):
                    async for response in responses:
                        await context.write(response)
                else:
                    await responses

        if not handler.response_streaming:
            return handler._replace(unary_unary=unary)
        return handler._replace(**{"stream_stream" if handler.request_streaming else "unary_stream": stream})

    @asynccontextmanager
    async def _guard(self, method: str, authorization: str, context: Any) -> AsyncIterator[None]:
        try:
            authorize(self._tokens, method, authorization)
            yield
        except PrepingError as error:
            kind = next(kind for kind in type(error).__mro__ if PrepingError in (kind, *kind.__bases__))
            await context.abort(
                grpc.StatusCode[error.status], clip(str(error), 1500), ((ERROR_TRAILER, kind.__name__),)
            )
        except grpc.aio.BaseError:
            raise
        except Exception:
            log.exception("rpc failed", method=method)
            await context.abort(grpc.StatusCode.INTERNAL, "An internal error; the service's log has the cause.")
