"""A process that stops leaves no call half done."""

import asyncio

from preping import v1
from preping.runtime.access import ITSELF
from preping.runtime.address import Address
from preping.runtime.bus import MemoryBus
from preping.runtime.channel import Store, connect
from preping.runtime.guard import Guard
from preping.runtime.host import Host, Service


class Lingering(Service, v1.RunServiceServicer):
    """Its watch takes `turns` of the event loop to clean up. One that `floods` is always in the middle of a write."""

    name, apis, grace_seconds = "lingering", ("RunService",), 0

    def __init__(self, turns, floods=False):
        self.turns, self.floods, self.has_cleaned_up = turns, floods, False

    def register(self, server):
        v1.add_RunServiceServicer_to_server(self, server)

    async def WatchRun(self, request, context):
        try:
            yield v1.WatchRunResponse()
            while self.floods:
                yield v1.WatchRunResponse(notice="x" * 100_000)
            await asyncio.Future()
        finally:
            for _ in range(self.turns):
                await asyncio.sleep(0)
            self.has_cleaned_up = True


async def stop_during_a_watch(service):
    host = Host(guard := Guard())
    async with (
        connect(Address(f"127.0.0.1:{host.listen('127.0.0.1:0')}", guard.invent(ITSELF)), patience=0) as channel,
        host.running([service], MemoryBus()),
    ):
        watch = Store(channel).runs.WatchRun(v1.WatchRunRequest())
        await watch.read()


def test_a_call_cleans_up_before_its_server_has_stopped_and_prints_nothing(capsys):
    """gRPC prints a traceback for a call that ends on the event loop's last turn, so each turn is tried."""
    services = [Lingering(turns) for turns in (*range(60), 1000)]
    for service in services:
        asyncio.run(stop_during_a_watch(service))

    assert capsys.readouterr().err == ""
    assert all(service.has_cleaned_up for service in services)


def test_a_call_that_is_stopped_while_it_writes_cleans_up_too():
    asyncio.run(stop_during_a_watch(service := Lingering(1000, floods=True)))

    assert service.has_cleaned_up
