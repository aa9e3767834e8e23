"""Publishing and consuming, on a broker that may go away or lose its data."""

import asyncio
import random
from collections import defaultdict
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from itertools import count

import structlog

from preping.config.process import ProcessSettings
from preping.errors import UnavailableError
from preping.runtime.bus import Message, Receiver, Topic
from preping.runtime.dead_letters import dead_letter
from preping.runtime.kafka.connection import FAILURES
from preping.runtime.kafka.keeper import Keeper
from preping.runtime.kafka.member import Member
from preping.runtime.tasks import alongside

log = structlog.get_logger()

_PUBLISH_SECONDS = 5


class KafkaBus:
    def __init__(self, settings: ProcessSettings, keeper: Keeper, sender: ThreadPoolExecutor) -> None:
        self._settings, self._keeper, self._sender = settings, keeper, sender
        self._counters: dict[str, count[int]] = defaultdict(lambda: count(random.randrange(1000)))

    async def publish(self, topic: Topic, message: Message) -> None:
        acknowledged = Future[None]()
        acknowledged.set_running_or_notify_cancel()
        try:
            async with asyncio.timeout(_PUBLISH_SECONDS):
                await self._keeper.ready.wait()
                await asyncio.get_running_loop().run_in_executor(
                    self._sender, self._send, self._name(topic), message, acknowledged
                )
                await asyncio.wrap_future(acknowledged)
        except FAILURES as error:
            self._keeper.check_soon()
            cause = self._keeper.trouble or repr(error)
            raise UnavailableError(f"Cannot publish to Kafka at {self._settings.kafka}: {cause}") from None

    async def consume(self, topic: Topic, group: str, receive: Receiver) -> None:
        reject = partial(dead_letter, self, topic, Message(b""))
        # Deliveries outlive a stay in the group, so that a broker's restart interrupts no episode.
        async with asyncio.TaskGroup() as deliveries:
            while True:
                await self._keeper.ready.wait()
                # A group for each topic, so that a rebalance on one does not pause the others.
                member = Member(self._name(topic), self._name(f"{group}.{topic}"), self._settings, self._keeper)
                try:
                    await member.consume(receive, reject, deliveries)
                except FAILURES as error:
                    log.warning("Kafka consumer restarting", topic=topic, cause=repr(error))
                    self._keeper.check_soon()
                    await asyncio.sleep(1)

    def _name(self, name: str) -> str:
        return self._settings.kafka_prefix + name

    def _send(self, topic: str, message: Message, acknowledged: Future[None]) -> None:
        producer = self._keeper.producer
        # In turn, because order does not matter and an even spread over the replicas does.
        partition = next(self._counters[topic]) % len(producer.partitions_for(topic))
        sent = producer.send(topic, message.value, headers=list(message.headers.items()), partition=partition)
        sent.add_callback(lambda _: acknowledged.set_result(None)).add_errback(acknowledged.set_exception)


@asynccontextmanager
async def open_kafka(settings: ProcessSettings) -> AsyncIterator[KafkaBus]:
    """Does not wait for the broker: playbooks and direct calls are served without it."""
    keeper, sender = Keeper(settings), ThreadPoolExecutor(1)
    try:
        async with alongside(keeper.run()):
            yield KafkaBus(settings, keeper, sender)
    finally:
        await keeper.close()
        sender.shutdown(wait=False)
