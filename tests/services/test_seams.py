"""One contract for both sides of each seam, and the credentials that the real ones take."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import ConfigError, UnavailableError
from preping.runtime.bus import MemoryBus, Message, Topic
from preping.runtime.kafka.bus import open_kafka
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout
from preping_memory_store.storage.opening import open_storage
from preping_memory_store.storage.transaction import Database
from tests.support import daemons
from tests.support.buses import consuming, kafka_settings

CELL, OTHER = ("bucket", "key"), ("other/bucket", "clé")


@pytest.fixture(params=["sqlite", "redis"])
async def storages(request, tmp_path):
    """Two connections to the same storage."""
    async with AsyncExitStack() as stack:
        address = stack.enter_context(daemons.redis(tmp_path)).address if request.param == "redis" else ""
        yield [await stack.enter_async_context(open_storage(ProcessSettings(redis=address))) for _ in range(2)]


async def test_a_commit_is_all_or_nothing_and_empty_is_not_absent(storages):
    first, second = storages

    assert await first.commit({CELL: None}, {CELL: b"", OTHER: b"\x00\xff"})
    assert not await second.commit({CELL: None}, {CELL: b"late", OTHER: None})
    assert (await second.read(CELL), await second.read_bucket(OTHER[0])) == (b"", {"clé": b"\x00\xff"})
    assert await second.commit({CELL: b""}, {OTHER: None})
    assert sorted(await first.buckets()) == ["bucket", "meta"]


async def test_one_of_many_racing_writers_wins(storages):
    won = await asyncio.gather(*(storages[n % 2].commit({CELL: None}, {CELL: b"%d" % n}) for n in range(20)))

    assert sum(won) == 1
    assert await storages[0].read(CELL) == b"%d" % won.index(True)


async def test_many_runs_count_toward_one_environment_without_colliding(storages):
    database, tries = Database(storages[0]), []

    async def count(transaction):
        tries.append(transaction)
        await Ledger(transaction, v1.Run(name="shop"), []).count(v1.Totals(trajectories=1))

    await asyncio.gather(*(database.change(f"run-{number}", count) for number in range(30)))

    assert (await database.all(layout.TOTALS, v1.Totals))["shop"].trajectories == len(tries) == 30


async def test_a_watch_sees_another_connection_write(storages):
    with storages[0].watch(CELL) as change:
        for value in (b"1", b"2", b"3"):
            await storages[1].commit({}, {CELL: value})
            await asyncio.wait_for(change.next(), 30)


async def test_a_cancellation_at_any_moment_stops_a_reader(storages):
    async def read_for_ever():
        while True:
            await storages[0].read(CELL)
            await asyncio.sleep(0)

    for turns in range(40):
        reader = asyncio.create_task(read_for_ever())
        for _ in range(turns):
            await asyncio.sleep(0)
        reader.cancel()
        await asyncio.wait([reader], timeout=10)
        assert reader.cancelled()


@pytest.fixture(params=["memory", "kafka"])
async def bus(request):
    async with AsyncExitStack() as stack:
        if request.param == "memory":
            yield MemoryBus()
        else:
            yield await stack.enter_async_context(open_kafka(kafka_settings()))


async def test_each_group_gets_every_message_and_handles_many_at_once(bus):
    never = asyncio.Event()
    async with consuming(bus, "one", never) as first, consuming(bus, "two", never) as second:
        for number in range(20):
            await bus.publish(Topic.TASKS, Message(b"%d" % number, {"name": b"value"}))
        for take in (first, second):
            messages = [await take() for _ in range(20)]
            assert sorted(int(message.value) for message in messages) == list(range(20))
            assert messages[0].headers == {"name": b"value"}


async def test_redis_with_a_password_and_tls(tmp_path, certificates):
    ca, cert, key = certificates
    flags = ["--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no", "--requirepass", "sesame"]
    with daemons.redis(tmp_path, *flags, tls=True) as redis:

        def opened(**settings):
            return open_storage(ProcessSettings(redis=f"rediss://{redis.address}", **settings))

        async with opened(redis_ca=ca, redis_password="sesame\n") as storage:
            assert await storage.commit({}, {CELL: b"1"})
        with pytest.raises(ConfigError, match="refused the password"):
            await opened(redis_ca=ca, redis_password="wrong").__aenter__()
        with pytest.raises(UnavailableError, match="certificate"):
            await opened(redis_password="sesame").__aenter__()
