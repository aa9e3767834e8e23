"""Runs services in one process: their gRPC server, their subscriptions and their background loops."""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from preping.errors import ConfigError, innermost
from preping.runtime.address import MAX_MESSAGE_BYTES
from preping.runtime.bus import Bus, Topic
from preping.runtime.guard import Guard
from preping.runtime.inbox import Handler, Inbox
from preping.runtime.interceptor import Interceptor
from preping.runtime.tasks import drain

_CLEAN_UP_SECONDS = 2
_SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]


class Service:
    name: str
    apis: Sequence[str]
    # The longest that its RPCs may hold up a shutdown.
    grace_seconds = math.inf

    def register(self, server: grpc.aio.Server) -> None:
        raise NotImplementedError

    def subscriptions(self) -> Mapping[Topic, Handler]:
        return {}

    async def background(self) -> None:
        """Runs until cancelled, if the service has anything to do unasked."""


class Host:
    def __init__(self, guard: Guard) -> None:
        self._interceptor = Interceptor(guard)
        self._server = grpc.aio.server(interceptors=[self._interceptor], options=_SERVER_OPTIONS)
        self._health = health.aio.HealthServicer()

    def listen(self, address: str, credentials: grpc.ServerCredentials | None = None) -> int:
        try:
            if credentials:
                return self._server.add_secure_port(address, credentials)
            return self._server.add_insecure_port(address)
        except RuntimeError:
            doubt = "Is the port in use" + (", or the TLS key not the certificate's" if credentials else "")
            raise ConfigError(f"Cannot listen on {address}. {doubt}? Choose another with --listen.") from None

    @asynccontextmanager
    async def running(
        self, services: Sequence[Service], bus: Bus, concurrency: int = 64, drain_seconds: float = 0
    ) -> AsyncIterator[None]:
        """On the way out it takes no more messages, and gives the work in progress `drain_seconds` to finish."""
        await self._start_server(services)
        inboxes = []
        try:
            async with asyncio.TaskGroup() as group:
                loops = []
                for service in services:
                    for topic, handler in service.subscriptions().items():
                        inboxes.append(inbox := Inbox(bus, topic, handler, concurrency))
                        loops.append(group.create_task(bus.consume(topic, service.name, inbox.receive)))
                loops += [group.create_task(service.background()) for service in services]
                yield
                await self._health.enter_graceful_shutdown()
                for loop in loops:
                    loop.cancel()
        except BaseExceptionGroup as error:
            raise innermost(error) from None
        finally:
            await asyncio.gather(*(inbox.drain(drain_seconds) for inbox in inboxes))
            await self._server.stop(grace=min(drain_seconds + 0.2, *(service.grace_seconds for service in services)))
            # gRPC cancels the calls but does not wait for them, and prints a traceback if the event loop ends first.
            await drain(self._interceptor.calls, _CLEAN_UP_SECONDS)

    async def _start_server(self, services: Sequence[Service]) -> None:
        apis = [f"preping.v1.{api}" for service in services for api in service.apis]
        for service in services:
            service.register(self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*apis, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        await self._server.start()
        for api in apis:
            await self._health.set(api, health_pb2.HealthCheckResponse.SERVING)
