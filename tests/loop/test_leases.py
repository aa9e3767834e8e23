"""A lease that changes hands leaves a trace on both sides."""

import asyncio

from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from preping import keys, v1
from preping.config.catalog import Catalog
from preping.config.file import load
from preping.models.pool import ModelPool
from preping.runtime.bus import MemoryBus
from preping.runtime.channel import Store
from preping.runtime.worker import Worker
from preping_cli.embedded import embedded
from preping_memory_store.runs import leases


def counts():
    labels = {"environment": "leased", "stage": "survey"}
    return [REGISTRY.get_sample_value(f"preping_leases_{kind}_total", labels) for kind in ("lost", "taken_over")]


async def test_a_lost_lease_is_logged_and_counted_and_a_cancelled_run_is_not(project, monkeypatch):
    catalog = Catalog([load(project.set(name="leased").file)])
    async with ModelPool(print) as pool, embedded(project.home, catalog) as channel:
        worker = Worker(catalog, store := Store(channel), MemoryBus(), pool, v1.SolverServiceStub(channel))
        key = keys.survey((await store.runs.StartRun(v1.StartRunRequest(name="leased"))).run.id)
        monkeypatch.setattr(leases, "is_live", lambda _: False)  # As if each holder had stalled.
        monkeypatch.setattr(leases, "SECONDS", 0.2)

        async def cancel(_):
            await store.runs.CancelRun(v1.CancelRunRequest(run="leased"))
            await asyncio.Event().wait()

        async def stall(_):
            overtakers.append(asyncio.create_task(worker.holding(key, cancel)))
            await asyncio.Event().wait()

        overtakers = []
        with capture_logs() as logs:
            assert not await worker.holding(key, stall)
            assert not await overtakers[0]

    assert counts() == [1, 1]
    assert sorted(line["event"] for line in logs) == ["lease lost", "took over a lapsed lease"]
