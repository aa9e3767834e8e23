"""Many runs at once, and more solver replicas.

python -m benchmarks.scaling crowd|replicas
"""

import sys
import time
from collections import Counter

import psutil

from benchmarks.building import SETTLE_SECONDS
from benchmarks.workload import UNIT_SECONDS, UNITS, seconds_of, workload
from tests.support.deployment import SERVICES, Deployment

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
        print("CPU seconds:", {name: round(sum(process.cpu_times()[:2])) for name, process in processes.items()})


def replicas() -> None:
    for count in (1, 2, 4):
        with workload() as (project, load), Deployment(project, PREPING_KAFKA_PARTITIONS="12") as system:
            project.size(1, 100)
            system.with_backends().env["PREPING_CONCURRENCY"] = "4"
            system.start("memory-store", *["solver"] * count)
            del system.env["PREPING_CONCURRENCY"]
            system.start("proposer", "validator", "curator")
            time.sleep(2 * SETTLE_SECONDS)
            system.finish(system.begin(), seconds=600)
            seconds = load.times["solver"][-1] - load.times["solver"][0] + UNITS["solver"] * UNIT_SECONDS
            print(f"{count} replicas of 4 episodes each: {100 / seconds:.2f} tasks a second", flush=True)


if __name__ == "__main__":
    {"crowd": crowd, "replicas": replicas}[sys.argv[1]]()
