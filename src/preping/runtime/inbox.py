"""Between a topic and its handler: reads keys, bounds the work in progress, and lets it drain."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from google.protobuf.message import DecodeError

from preping import keys, v1
from preping.errors import UnavailableError
from preping.runtime import metrics, tasks
from preping.runtime.bus import Bus, Message, Topic
from preping.runtime.dead_letters import dead_letter
from preping.runtime.fair_limit import FairLimit

log = structlog.get_logger()

Handler = Callable[[v1.Key], Awaitable[None]]


class Inbox:
    def __init__(self, bus: Bus, topic: Topic, handle: Handler, concurrency: int) -> None:
        self._bus, self._topic, self._handle = bus, topic, handle
        self._limit = FairLimit(concurrency)
        self._waiting: set[bytes] = set()
        self._working: set[asyncio.Task[None]] = set()
        metrics.DEAD_LETTERS.labels(topic)  # From zero, so that the first one shows as an increase.

    async def receive(self, message: Message) -> None:
        # A copy that is still waiting for its turn will see all that this one would.
        if message.value in self._waiting:
            return
        try:
            key = v1.Key.FromString(message.value)
        except DecodeError as error:
            await dead_letter(self._bus, self._topic, message, error)
            return
        self._waiting.add(message.value)
        await self._limit.take(key.run_id)
        self._waiting.remove(message.value)
        self._working.add(work := asyncio.create_task(self._process(key, message)))
        work.add_done_callback(self._working.discard)
        # Shielded, so that a replica can leave its group and still finish what it began.
        await asyncio.shield(work)

    async def drain(self, seconds: float) -> None:
        await tasks.drain(self._working, seconds)

    async def _process(self, key: v1.Key, message: Message) -> None:
        task = {"task": keys.task_of(key)[:100]} if key.task else {}
        structlog.contextvars.bind_contextvars(run=key.run_id[:64], **task)
        try:
            await self._handle(key)
        except UnavailableError as error:
            log.warning("left for the sweep", topic=self._topic, cause=str(error))
        except Exception as error:
            await dead_letter(self._bus, self._topic, message, error)
        finally:
            self._limit.give_back(key.run_id)
