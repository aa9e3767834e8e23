"""How long the console's pages take, with 1,000 environments and with 5,000 bullets. The target is a second.

python -m benchmarks.console
"""

import asyncio
import re
import statistics
import tempfile
import time
from pathlib import Path

import httpx2

from benchmarks.workload import prose
from preping import v1
from preping.config.process import ProcessSettings
from preping_memory_store.playbooks import versions
from preping_memory_store.storage import layout
from preping_memory_store.storage.opening import open_storage
from preping_memory_store.storage.transaction import Database, Transaction
from tests.support.console import served

ENVIRONMENTS, BULLETS, REPEATS = 1000, 5000, 5
TOOLS = [f"tool_{number}" for number in range(40)]
PAGES = {
    "fleet": "/",
    "fleet, searched and sorted": "/?q=env-0&sort=-cost&page=3",
    "rules": "/playbooks/large",
    "rules, searched": "/playbooks/large?q=tool_7",
    "one rule": "/playbooks/large/rules/b4000",
    "versions": "/playbooks/large/versions",
    "compare, all added": "/playbooks/large/compare?from=0&to=1",
    "review of 100 changes": "/playbooks/large/review",
    "review of 5,000 changes": "/playbooks/new/review",
}


def playbook(name: str, size: int, reworded: int = 0) -> v1.Playbook:
    step = v1.Step(tool=TOOLS[0], result=prose(0, 100))
    calls = [v1.PlannedCall(tool=TOOLS[0], arguments_json='{"key": "value"}', step=step)] * 2
    bullets = (
        v1.Bullet(
            id=f"b{number}",
            section=v1.SECTION_PITFALLS,
            content=prose((number, number < reworded), 160),
            tools=[TOOLS[number % len(TOOLS)]],
            evidence=v1.EVIDENCE_KIND_CHECKED,
            check=v1.Check(trap=calls, fix=calls),
        )
        for number in range(size)
    )
    return v1.Playbook(name=name, bullets=bullets, by_tool=True)


async def fill(transaction: Transaction) -> None:
    """Straight into the store, since a thousand builds would take long."""
    for number in range(ENVIRONMENTS):
        await versions.add(transaction, playbook(name := f"env-{number:04}", 3))
        usage = [v1.Usage(role=role, input_tokens=number, cost=number / 100) for role in ("solver", "curator")]
        totals = v1.Totals(calls=dict.fromkeys(TOOLS[: number % 40], 3), usage=usage)
        run = v1.Run(id=f"{number:010x}", name=name, state=v1.RUN_STATE_COMPLETED, tools=TOOLS, totals=totals)
        transaction.put(layout.run(run.id), run)
        transaction.put((layout.TOTALS, name), totals)
        transaction.put((layout.VERIFIED, name), v1.LastVerification(run_id=run.id, version=1, holding=3))
        for index in (layout.LATEST, layout.BUILDS):
            transaction.put((index, name), v1.Run(id=run.id, name=name))
    await versions.add(transaction, playbook("large", BULLETS))
    await versions.add(transaction, playbook("large", BULLETS, reworded=100), held=True)
    await versions.add(transaction, playbook("new", BULLETS), held=True)


async def seed(home: Path) -> None:
    async with open_storage(ProcessSettings(home=home, redis="")) as storage:
        await Database(storage).change("seed", fill)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(seed(Path(home)))
        with served(home) as server, httpx2.Client(base_url=server.url, timeout=120) as client:
            (csrf,) = re.findall(r'name="csrf" value="(\w+)"', client.get("/sign-in").text)
            client.post("/sign-in", data={"token": server.admin, "csrf": csrf})
            for name, path in PAGES.items():
                seconds, processor = [], server.processor_seconds()
                for _ in range(REPEATS):
                    started = time.perf_counter()
                    page = client.get(path).raise_for_status()
                    seconds.append(time.perf_counter() - started)
                processor = (server.processor_seconds() - processor) / REPEATS
                print(
                    f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s, "
                    f"server CPU {processor:.2f} s, {len(page.content):,} bytes"
                )


if __name__ == "__main__":
    main()
