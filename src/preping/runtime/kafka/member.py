"""One stay in a consumer group. It keeps polling while handlers work, so a long episode never costs it its place."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata

from preping.runtime import metrics
from preping.runtime.bus import Message, Receiver
from preping.runtime.kafka.connection import FAILURES
from preping.runtime.kafka.offsets import Offsets

_OPTIONS = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    # A stopped member's partitions move within this time.
    "session_timeout_ms": 8000,
    "heartbeat_interval_ms": 1000,
    # Also how long a rebalance waits for a member that has gone.
    "max_poll_interval_ms": 10_000,
}
# Messages are a few bytes. Holding many lets the inbox share its turns among runs.
_MAX_IN_PROGRESS = 20_000
_POLL_MS = 250
_COMMIT_SECONDS = 1


class Member:
    def __init__(self, topic: str, group: str, options: dict[str, Any]) -> None:
        self._topic, self._group, self._options = topic, group, options
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=topic)
        self._consumer: Any = None
        self._offsets = Offsets()
        self._committed: dict[Hashable, int] = {}

    async def consume(self, receive: Receiver, deliveries: asyncio.TaskGroup, is_current: Callable[[], bool]) -> None:
        try:
            await self._call(self._join)
            commit_at = 0.0
            while is_current():
                batches = await self._call(self._poll, self._offsets.in_progress >= _MAX_IN_PROGRESS)
                for partition, records in batches.items():
                    for record in records:
                        self._offsets.begin(partition, record.offset)
                        deliveries.create_task(self._deliver(receive, partition, record))
                if time.monotonic() >= commit_at:
                    commit_at = time.monotonic() + _COMMIT_SECONDS
                    await self._call(
                        self._commit, self._offsets.committable(await self._call(self._consumer.assignment))
                    )
        finally:
            finished = self._offsets.committable(list(self._committed)) if is_current() else {}
            await self._call(self._leave, finished)
            self._thread.shutdown(wait=False)

    async def _deliver(self, receive: Receiver, partition: Hashable, record: Any) -> None:
        await receive(Message(record.value or b"", {name: value or b"" for name, value in record.headers}))
        self._offsets.finish(partition, record.offset)

    async def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _join(self) -> None:
        self._consumer = KafkaConsumer(group_id=self._group, **self._options, **_OPTIONS)
        self._consumer.subscribe([self._topic])

    def _poll(self, full: bool) -> Any:
        if full:
            self._consumer.pause(*self._consumer.assignment())
        else:
            self._consumer.resume(*self._consumer.paused())
        return self._consumer.poll(_POLL_MS)

    def _commit(self, offsets: dict[Hashable, int]) -> None:
        # A commit that a rebalance refuses only means that some messages come again.
        with suppress(*FAILURES):
            lag = sum(max(0, (self._consumer.highwater(part) or 0) - offset) for part, offset in offsets.items())
            metrics.CONSUMER_LAG.labels(self._topic, self._group).set(lag)
            if offsets and offsets != self._committed:
                self._consumer.commit({part: OffsetAndMetadata(offset) for part, offset in offsets.items()}, 2000)
                self._committed = offsets

    def _leave(self, offsets: dict[Hashable, int]) -> None:
        if self._consumer:
            self._commit(offsets)
            with suppress(*FAILURES):
                # Without its member id the consumer sends no notice, and its session expires instead.
                # On some brokers, a notice that comes during a rebalance stops the group for good.
                self._consumer._coordinator.reset_generation()
                self._consumer.close(autocommit=False, timeout_ms=1000)
