"""One stay in a consumer group. It keeps polling while handlers work, so a long episode never costs it its place."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import structlog
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.structs import MemberState

from preping.config.process import ProcessSettings
from preping.errors import PrepingError
from preping.runtime import metrics
from preping.runtime.bus import Message, Receiver
from preping.runtime.kafka import unreadable
from preping.runtime.kafka.connection import FAILURES, connect
from preping.runtime.kafka.keeper import Keeper
from preping.runtime.kafka.offsets import Offsets

log = structlog.get_logger()

_OPTIONS = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    # A killed member's partitions move within this time.
    "session_timeout_ms": 8000,
    # A hand-over takes at most a poll, a heartbeat and a fetch's wait. An idle member's cost is those same three.
    "heartbeat_interval_ms": 900,
    # Also how long a rebalance waits for a member that has gone.
    "max_poll_interval_ms": 10_000,
}
# Messages are a few bytes. Holding many lets the inbox share its turns among runs.
_MAX_IN_PROGRESS = 20_000
# A poll cannot be interrupted, so a member takes up to this long to leave. One that is alone keeps nobody waiting.
_POLL_MS = 250
_POLL_ALONE_MS = 1200
_COMMIT_SECONDS = 1
# Longer than any rebalance. A member that is still not in the group then starts again.
_JOIN_SECONDS = 20


class Member:
    def __init__(self, topic: str, group: str, settings: ProcessSettings, keeper: Keeper) -> None:
        self._topic, self._group, self._settings, self._keeper = topic, group, settings, keeper
        self._layout = keeper.layout
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=topic)
        self._consumer: Any = None
        self._generation: object = None
        self._stable_at = time.monotonic()
        self._offsets = Offsets()
        self._committed: dict[Hashable, int] = {}
        self._failed_commits = metrics.FAILED_COMMITS.labels(topic, group)

    async def consume(
        self, receive: Receiver, reject: Callable[[Exception], Awaitable[None]], deliveries: asyncio.TaskGroup
    ) -> None:
        """Until the topics are made anew, which voids its offsets. `reject` hears of records that cannot be read."""

        def begin(partition: Hashable, offset: int, work: Callable[[Any], Awaitable[None]], subject: object) -> None:
            self._offsets.begin(partition, offset)
            deliveries.create_task(self._finish(partition, offset, work, subject))

        try:
            await self._call(self._join)
            commit_at = 0.0
            while self._is_current:
                try:
                    batches = await self._call(self._poll, self._offsets.in_progress >= _MAX_IN_PROGRESS)
                except FAILURES as error:
                    for partition, offsets in (await self._call(self._skip_unreadable, error)).items():
                        where = f"offsets {offsets[0]} to {offsets[-1]} of partition {partition.partition}"
                        begin(partition, offsets[-1], reject, PrepingError(f"Cannot decode {where}: {error!r}"))
                    continue
                for partition, records in batches.items():
                    for record in records:
                        headers = {name: value or b"" for name, value in record.headers}
                        begin(partition, record.offset, receive, Message(record.value or b"", headers))
                if time.monotonic() >= commit_at:
                    commit_at = time.monotonic() + _COMMIT_SECONDS
                    await self._take_stock()
        finally:
            finished: dict[Hashable, int] = self._committable() if self._consumer and self._is_current else {}
            await self._call(self._leave, finished)
            self._thread.shutdown(wait=False)

    @property
    def _is_current(self) -> bool:
        return self._keeper.layout is self._layout

    async def _finish(
        self, partition: Hashable, offset: int, work: Callable[[Any], Awaitable[None]], subject: object
    ) -> None:
        await work(subject)
        self._offsets.finish(partition, offset)

    async def _take_stock(self) -> None:
        membership = self._consumer.group_metadata()
        if membership.state == MemberState.STABLE:
            self._stable_at = time.monotonic()
        elif time.monotonic() - self._stable_at > _JOIN_SECONDS:
            raise TimeoutError(f"not in the group for {_JOIN_SECONDS} seconds")
        if (generation := (membership.member_id, membership.generation_id)) != self._generation:
            self._generation = generation
            self._keeper.check_soon()  # A broker that has forgotten its groups has forgotten its topics too.
        offsets = self._committable()
        with suppress(*FAILURES):  # A partition may be taken away meanwhile.
            lag = sum(max(0, (self._consumer.highwater(part) or 0) - offset) for part, offset in offsets.items())
            metrics.CONSUMER_LAG.labels(self._topic, self._group).set(lag)
        if offsets != self._committed:
            await self._call(self._commit, offsets)

    def _committable(self) -> dict[Hashable, int]:
        return self._offsets.committable(self._consumer.assignment())

    async def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _join(self) -> None:
        options = _OPTIONS | {"fetch_max_wait_ms": self._settings.kafka_fetch_wait_ms}
        self._consumer = connect(KafkaConsumer, self._settings, group_id=self._group, **options)
        self._consumer.subscribe([self._topic])
        # This learns the topic's partitions. The client can hang for good if it learns them while it joins.
        self._consumer.beginning_offsets([TopicPartition(self._topic, 0)], 5000)

    def _poll(self, full: bool) -> Any:
        if full:
            self._consumer.pause(*self._consumer.assignment())
        else:
            self._consumer.resume(*self._consumer.paused())
        _, partitions = self._layout[self._topic]
        return self._consumer.poll(_POLL_ALONE_MS if len(self._consumer.assignment()) == partitions else _POLL_MS)

    def _skip_unreadable(self, error: Exception) -> dict[Any, range]:
        """Raises the error again if skipping does not answer it."""
        if not unreadable.is_decoding_error(error):
            raise error
        positions = {part: self._consumer.position(part, 1000) for part in self._consumer.assignment()}
        skipped = unreadable.find(self._settings, {part: at for part, at in positions.items() if at is not None})
        if not skipped:
            raise error
        for partition, offsets in skipped.items():
            self._consumer.seek(partition, offsets.stop)
        return skipped

    def _commit(self, offsets: dict[Hashable, int]) -> None:
        try:
            if offsets and offsets != self._committed:
                self._consumer.commit({part: OffsetAndMetadata(offset) for part, offset in offsets.items()}, 2000)
            self._committed = offsets
        except FAILURES as error:
            # It is tried again. At worst some messages come twice, which handlers allow for.
            log.warning("offset commit failed", topic=self._topic, group=self._group, cause=repr(error))
            self._failed_commits.inc()

    def _leave(self, offsets: dict[Hashable, int]) -> None:
        if self._consumer:
            self._commit(offsets)
            with suppress(*FAILURES):
                self._consumer.close(autocommit=False, timeout_ms=1000)
