"""What happens around every RPC: the access check, metrics, and errors turned into status codes."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

import grpc
import structlog
from google.protobuf.message import DecodeError

from preping.errors import InvalidRequestError, PrepingError
from preping.runtime import metrics
from preping.runtime.access import CALLER, right_for
from preping.runtime.address import ERROR_TRAILER
from preping.runtime.guard import PREFIX, Guard, secret_in
from preping.runtime.tasks import alongside
from preping.text import clip

log = structlog.get_logger()

_READMIT_SECONDS = 2


class Interceptor(grpc.aio.ServerInterceptor):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._wrapped: dict[str, Any] = {}
        self.calls: set[asyncio.Task[Any]] = set()

    async def intercept_service(self, continuation: Callable[..., Awaitable[Any]], details: Any) -> Any:
        if call := asyncio.current_task():
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)
        if details.method not in self._wrapped and (handler := await continuation(details)):
            self._wrapped[details.method] = _Method(details.method, handler, self._guard).handler
        return self._wrapped.get(details.method)


class _Method:
    def __init__(self, path: str, inner: Any, guard: Guard) -> None:
        self._name, self._inner, self._guard = path.removeprefix("/preping.v1.").lstrip("/"), inner, guard
        self._right = right_for(path)
        self._succeeded = metrics.RPCS.labels(self._name, "OK")
        inner = inner._replace(request_deserializer=self._decode)
        if inner.response_streaming:
            self.handler = inner._replace(
                **{"stream_stream" if inner.request_streaming else "unary_stream": self._stream}
            )
        else:
            self._seconds = metrics.RPC_SECONDS.labels(self._name)
            self.handler = inner._replace(unary_unary=self._unary, response_serializer=_serialized)

    def _decode(self, data: bytes) -> Any:
        """Returns the error for later, since gRPC answers UNKNOWN to one that is raised here."""
        try:
            return self._inner.request_deserializer(data)
        except DecodeError:
            return InvalidRequestError(f"The request is not a valid protobuf message for {self._name}.")

    async def _unary(self, request: Any, context: Any) -> Any:
        started = time.monotonic()
        response = await self._serve(self._inner.unary_unary, request, context)
        self._seconds.observe(time.monotonic() - started)
        return response

    async def _stream(self, request: Any, context: Any) -> None:
        if self._inner.request_streaming:
            request = (_decoded(each) async for each in request)
        may_end = secret_in(context).startswith(PREFIX)
        await self._serve(self._write_while_admitted if may_end else self._write_all, request, context)

    async def _write_while_admitted(self, request: Any, context: Any) -> None:
        """Ends a watch whose token has ended, even if it has nothing to send."""
        async with alongside(self._write_all(request, context)) as writing:
            while not (await asyncio.wait([writing], timeout=_READMIT_SECONDS))[0]:
                await self._admit(request, context)
            writing.result()

    async def _write_all(self, request: Any, context: Any) -> None:
        responses = (self._inner.unary_stream or self._inner.stream_stream)(request, context)
        if isinstance(responses, AsyncGenerator):
            async with aclosing(responses):  # A call that ends during a write would leave it open.
                async for response in responses:
                    await self._admit(request, context)  # Its token may have ended since the stream began.
                    await context.write(response)
        else:
            await responses

    async def _admit(self, request: Any, context: Any) -> None:
        if self._right:
            CALLER.set(await self._guard.admit(self._right, secret_in(context), request))

    async def _serve(self, serve: Callable[[Any, Any], Awaitable[Any]], request: Any, context: Any) -> Any:
        try:
            await self._admit(_decoded(request), context)
            response = await serve(request, context)
        except PrepingError as error:
            kind = next(kind for kind in type(error).__mro__ if PrepingError in (kind, *kind.__bases__))
            metrics.RPCS.labels(self._name, error.status).inc()
            await context.abort(
                grpc.StatusCode[error.status], clip(str(error), 1500), ((ERROR_TRAILER, kind.__name__),)
            )
        except (grpc.aio.BaseError, asyncio.CancelledError):
            metrics.RPCS.labels(self._name, "CANCELLED").inc()
            raise
        except Exception:
            log.exception("rpc failed", method=self._name)
            metrics.RPCS.labels(self._name, "INTERNAL").inc()
            await context.abort(grpc.StatusCode.INTERNAL, "An internal error; the service's log has the cause.")
        self._succeeded.inc()
        return response


def _decoded(request: Any) -> Any:
    if isinstance(request, InvalidRequestError):
        raise request
    return request


def _serialized(response: Any) -> Any:
    """A handler may return bytes that it has cached."""
    return response if isinstance(response, bytes) else response.SerializeToString()
