"""Many runs at once, and more solver replicas.

python -m benchmarks.scaling crowd
python -m benchmarks.scaling replicas [EPISODES]
"""

import sys
import time
from collections import Counter
from collections.abc import Callable

import psutil

from benchmarks.building import SETTLE_SECONDS
from benchmarks.workload import UNIT_SECONDS, UNITS, seconds_of, workload
from tests.support.deployment import SERVICES, Deployment
from tests.support.processes import eventually

SMALL = {"practice": {"iterations": 1, "tasks": 2}}


def crowd() -> None:
    with workload() as (project, _), Deployment(project) as system:
        project.set(playbook={"max_tokens": 8000}, model={"retry_seconds": 60})
        system.with_backends().start()
        time.sleep(SETTLE_SECONDS)
        alone = seconds_of(system.finish(system.begin(settings=SMALL, fresh=True)).run)
        processes = {name: psutil.Process(system[name].process.pid) for name in SERVICES}
        started, runs = time.monotonic(), [system.begin(fresh=True) for _ in range(50)]
        time.sleep(30)
        small, peaks = system.begin(settings=SMALL, fresh=True), Counter[str]()
        while system.call("Run", "ListRuns", active=True).runs:
            peaks |= {name: process.memory_info().rss // 10**6 for name, process in processes.items()}
            time.sleep(2)
        among = seconds_of(system.finish(small).run)
        seconds, fates = (
            time.monotonic() - started,
            sum((Counter(system.finish(run).fates) for run in runs), Counter[str]()),
        )
        print(f"50 runs in {seconds:.0f} s: {dict(fates)}")
        print(f"a run of 2 tasks: {alone:.1f} s alone, {among:.1f} s among them")
        print(f"peak MB: {dict(peaks)}; Redis {psutil.Process(system.redis.process.pid).memory_info().rss // 10**6}")
        print("CPU seconds:", dict(_cpu_seconds(system)))


def replicas(episodes: str = "4") -> None:
    """With more episodes in each replica, a small machine runs out of processor and is no longer bound by latency."""
    for count in (1, 2, 4):
        with workload() as (project, load), Deployment(project, PREPING_KAFKA_PARTITIONS="12") as system:
            project.size(1, 100)
            system.with_backends().env |= {"PREPING_CONCURRENCY": episodes}
            system.start("memory-store", *["solver"] * count)
            del system.env["PREPING_CONCURRENCY"]
            system.start("proposer", "validator", "curator")
            time.sleep(2 * SETTLE_SECONDS)
            before = _cpu_seconds(system)
            run = system.begin()
            eventually(lambda: load.times["solver"])
            psutil.cpu_percent()
            eventually(lambda: len(load.times["validator"]) >= 100, 600)
            busy = psutil.cpu_percent()
            system.finish(run)
            seconds = load.times["solver"][-1] - load.times["solver"][0] + UNITS["solver"] * UNIT_SECONDS
            print(f"{count} replicas: {100 / seconds:.2f} tasks a second, processors {busy:.0f}% busy")
            print("CPU seconds:", dict(_cpu_seconds(system) - before), flush=True)


def _cpu_seconds(system: Deployment) -> Counter[str]:
    """With the tool servers that have ended."""
    daemons = system.replicas | {"broker": [system.broker], "redis": [system.redis]}
    return Counter(
        {
            name: round(sum(sum(psutil.Process(each.process.pid).cpu_times()[:4]) for each in own))
            for name, own in daemons.items()
        }
    )


if __name__ == "__main__":
    benchmarks: dict[str, Callable[..., None]] = {"crowd": crowd, "replicas": replicas}
    benchmarks[sys.argv[1]](*sys.argv[2:])
