"""Calling a Preping service."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import grpc

from preping import errors, v1
from preping.errors import PrepingError, UnavailableError

ERROR_TRAILER = "preping-error"
MAX_MESSAGE_BYTES = 32 * 2**20
OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.enable_http_proxy", 0),
]

_ERRORS = {kind.__name__: kind for kind in PrepingError.__subclasses__()}
_UNREACHED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class Address:
    target: str
    token: str = field(default="", repr=False)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()


def connect(address: Address, *, patience: float, deadline: float = 30) -> grpc.aio.Channel:
    """A channel whose calls raise Preping's own errors. Unary ones are repeated while the service is away."""
    interceptors = [_Unary(address, patience, deadline), _Stream(address)]
    return grpc.aio.insecure_channel(address.target, OPTIONS, interceptors=interceptors)


def error_from(failure: Any, target: str) -> PrepingError:
    """The error behind a failed call, from either of gRPC's APIs."""
    name = dict(tuple(failure.trailing_metadata() or ())).get(ERROR_TRAILER)
    if name in _ERRORS:
        return _ERRORS[name](failure.details())
    if failure.code() in _UNREACHED:
        return errors.UnavailableError(f"Cannot reach {target}: {failure.details()}")
    return PrepingError(f"{target} answered {failure.code().name}: {failure.details()}")


class Store:
    """The memory store's three APIs."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.playbooks = v1.PlaybookServiceStub(channel)
        self.runs = v1.RunServiceStub(channel)
        self.records = v1.RecordServiceStub(channel)

    async def playbook(self, name: str, version: int = 0) -> v1.Playbook:
        request = v1.GetPlaybookRequest(name=name, version=version, view=v1.VIEW_STRUCTURED)
        return (await self.playbooks.GetPlaybook(request)).playbook

    async def progress(self, run: str) -> v1.Progress:
        return (await self.runs.GetRun(v1.GetRunRequest(run=run))).progress

    async def run(self, run: str) -> v1.Run:
        return (await self.progress(run)).run

    async def all_runs(self, request: v1.ListRunsRequest) -> AsyncIterator[v1.Run]:
        while True:
            page = await self.runs.ListRuns(request)
            for run in page.runs:
                yield run
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def _with(details: grpc.aio.ClientCallDetails, address: Address, timeout: float | None) -> grpc.aio.ClientCallDetails:
    return grpc.aio.ClientCallDetails(details.method, timeout, grpc.aio.Metadata(*address.metadata), None, None)


@dataclass
class _Unary(grpc.aio.UnaryUnaryClientInterceptor):
    address: Address
    patience: float
    deadline: float

    async def intercept_unary_unary(
        self, continuation: Callable[..., Awaitable[Any]], details: Any, request: Any
    ) -> Any:
        give_up_at = time.monotonic() + self.patience
        while True:
            call = await continuation(_with(details, self.address, details.timeout or self.deadline), request)
            try:
                return await call
            except grpc.aio.AioRpcError as failure:
                error = error_from(failure, self.address.target)
                if not isinstance(error, UnavailableError) or time.monotonic() >= give_up_at:
                    raise error from None
            await asyncio.sleep(_RETRY_SECONDS)


@dataclass
class _Stream(grpc.aio.UnaryStreamClientInterceptor):
    address: Address

    async def intercept_unary_stream(
        self, continuation: Callable[..., Awaitable[Any]], details: Any, request: Any
    ) -> Any:
        call = await continuation(_with(details, self.address, details.timeout), request)

        async def responses() -> Any:
            try:
                async for response in call:
                    yield response
            except grpc.aio.AioRpcError as failure:
                raise error_from(failure, self.address.target) from None

        return responses()
