"""Time and prompt size of one build.

python -m benchmarks.building embedded|kafka|additions|long [BASELINE]

BASELINE is the folder of another checkout, which is then measured too.
"""

import os
import sys
import time
from typing import Any

from benchmarks.checkouts import checkouts
from benchmarks.workload import Workload, critical_path, seconds_of, workload
from tests.support.deployment import Deployment

SETTLE_SECONDS = 10


def main(kind: str, baseline: str | None = None) -> None:
    for code in checkouts(baseline):
        build(kind, code)


def build(kind: str, code: dict[str, str]) -> None:
    with workload() as (project, load), Deployment(project, **code, PREPING_HOME=str(project.home)) as system:
        if kind == "additions":
            project.set(practice={"survey": True, "experiments": 0}, playbook={"recipes": True})
        if kind == "long":
            project.size(100, 10)
        if kind == "kafka":
            system.with_backends().start()
            time.sleep(SETTLE_SECONDS)
        env = system.client_env | code if kind == "kafka" else os.environ | system.env
        started = time.monotonic()
        project.cli("build", env=env)
        command_seconds = time.monotonic() - started
        if kind != "kafka":
            system.start("memory-store")
        report(system.call("Run", "GetRun", run="toy").progress, load, command_seconds)


def report(progress: Any, load: Workload, command_seconds: float) -> None:
    iterations = [[outcome.task.instruction for outcome in each.outcomes] for each in progress.iterations]
    seconds, least = seconds_of(progress.run), critical_path(iterations)
    print(f"run {seconds:.1f} s, critical path {least:.1f} s, ratio {seconds / least:.3f}")
    print(f"the whole command {command_seconds:.1f} s; {seconds / sum(map(len, iterations)):.3f} s a task")
    print(f"{dict(progress.run.totals.fates)}; {progress.run.bullets} bullets")
    print(f"{sum(map(len, load.times.values()))} requests, {load.sent.total():,} characters")
    print(f"uncached, reflector and curator: {load.uncached['reflector'] + load.uncached['curator']:,} characters")
    print(f"cacheable share of all input: {1 - load.uncached.total() / load.sent.total():.1%}")
    print(f"largest prompts, in characters: {dict(load.largest)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
