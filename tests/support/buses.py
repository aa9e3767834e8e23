import asyncio
import secrets
from contextlib import asynccontextmanager

from preping.config.process import ProcessSettings
from preping.runtime.bus import Topic
from tests.support import kafka


def kafka_settings(**more):
    """Topics of its own, with one partition each so that messages keep their order."""
    own = {"kafka_prefix": f"test-{secrets.token_hex(4)}.", "kafka_partitions": 1} | more
    return ProcessSettings(**own) if "kafka" in own else ProcessSettings(kafka=kafka.shared_address(), **own)


@asynccontextmanager
async def consuming(bus, group, finish=None, topic=Topic.TASKS):
    received = asyncio.Queue()

    async def receive(message):
        received.put_nowait(message)
        if finish:
            await finish.wait()

    consumer = asyncio.create_task(bus.consume(topic, group, receive))
    await asyncio.sleep(0)
    try:
        yield lambda seconds=60: asyncio.wait_for(received.get(), seconds)
    finally:
        consumer.cancel()
        await asyncio.wait([consumer])
