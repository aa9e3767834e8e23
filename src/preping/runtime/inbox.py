"""Between a topic and its handler: reads keys, bounds the work in progress, and lets it drain."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from google.protobuf.message import DecodeError

from preping import keys, v1
from preping.errors import InvalidRequestError, NotFoundError, UnavailableError
from preping.runtime.bus import Bus, Topic

log = structlog.get_logger()

Handler = Callable[[v1.Key], Awaitable[None]]


class Inbox:
    def __init__(self, bus: Bus, topic: Topic, handle: Handler, concurrency: int) -> None:
        self._bus, self._topic, self._handle = bus, topic, handle
        self._slots = asyncio.Semaphore(concurrency)
        self._waiting: set[bytes] = set()
        self._working: set[asyncio.Future[None]] = set()
        self._closed = False

    async def receive(self, message: bytes) -> None:
        # A copy that is still waiting for a slot will see all that this one would.
        if message in self._waiting:
            return
        self._waiting.add(message)
        async with self._slots:
            if self._closed:
                await asyncio.Future()  # Left unconsumed, for another replica.
            self._waiting.discard(message)
            self._working.add(done := asyncio.get_running_loop().create_future())
            try:
                await self._process(message)
            finally:
                self._working.remove(done)
                done.set_result(None)

    async def drain(self) -> None:
        self._closed = True
        if self._working:
            await asyncio.wait(self._working)

    async def _process(self, message: bytes) -> None:
        try:
            key = v1.Key.FromString(message)
            task = {"task": keys.task_of(key)} if key.task else {}
            with structlog.contextvars.bound_contextvars(run=key.run_id[:64], **task):
                await self._handle(key)
        except UnavailableError as error:
            log.warning("left for the sweep", topic=self._topic, cause=str(error))
        except Exception as error:
            expected = isinstance(error, DecodeError | InvalidRequestError | NotFoundError)
            log.error("dead letter", topic=self._topic, cause=str(error), exc_info=not expected)
            await self._bus.publish(Topic.DEAD_LETTERS, message)
