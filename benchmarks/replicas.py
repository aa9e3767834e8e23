"""What the five services cost when idle, and how soon a replica that stops in order hands over its work.

python -m benchmarks.replicas idle|handover [BASELINE]

BASELINE is the folder of another checkout, which is then measured too.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil
from kafka import KafkaProducer

from benchmarks.building import SETTLE_SECONDS
from benchmarks.checkouts import checkouts
from benchmarks.workload import workload
from preping import v1
from tests.support.deployment import SERVICES, Deployment
from tests.support.processes import eventually

IDLE_SECONDS = 30
HANDOVERS = 5
PARTITIONS = 12


def idle(system: Any) -> None:
    system.start()
    time.sleep(SETTLE_SECONDS)
    processes = {name: psutil.Process(system[name].process.pid) for name in SERVICES}
    for process in processes.values():
        process.cpu_percent()
    time.sleep(IDLE_SECONDS)
    shares = {name: process.cpu_percent() for name, process in processes.items()}
    print(f"{sum(shares.values()):.1f}% of a core: {shares}")


def handover(system: Any) -> None:
    """From SIGTERM until the other validator has handled a message from every partition."""
    system.start("memory-store", "validator")
    staying = system["validator"]
    eventually(lambda: system.has_logged("validator", "connected to Kafka"))
    with KafkaProducer(bootstrap_servers=system.env["PREPING_KAFKA"]) as producer:

        def send_to_every_partition() -> list[bytes]:
            """Each message names a run that does not exist, which its handler logs."""
            runs = [f"{time.monotonic_ns()}-{partition:02}" for partition in range(PARTITIONS)]
            for partition, run in enumerate(runs):
                key = v1.Key(run_id=run, iteration=1, task=1, stage=v1.STAGE_VALIDATE).SerializeToString()
                producer.send(system.env["PREPING_KAFKA_PREFIX"] + "trajectories", key, partition=partition)
            return [run.encode() for run in runs]

        def handled(replica: Any, runs: list[bytes]) -> int:
            return sum(map(replica.log.read_bytes().__contains__, runs))

        def is_shared_with(replica: Any) -> bool:
            runs = send_to_every_partition()
            time.sleep(1)
            return handled(staying, runs) == handled(replica, runs) == PARTITIONS // 2

        def time_one() -> float:
            leaving = system.start("validator").replicas["validator"][-1]
            eventually(lambda: is_shared_with(leaving))
            time.sleep(random.random())
            started = time.monotonic()
            leaving.process.terminate()
            # Until it has stopped reading, the one that leaves may take some of the messages.
            sent: list[list[bytes]] = []
            while not any(handled(staying, runs) == PARTITIONS for runs in sent):
                if time.monotonic() - started >= 0.3 * len(sent):
                    sent.append(send_to_every_partition())
                time.sleep(0.02)
            return time.monotonic() - started

        seconds = [round(time_one(), 2) for _ in range(HANDOVERS)]
    print(f"median {statistics.median(seconds)} s: {seconds}")


def main(kind: str, baseline: str | None = None) -> None:
    measures: dict[str, Callable[[Any], None]] = {"idle": idle, "handover": handover}
    for code in checkouts(baseline):
        with (
            workload() as (project, _),
            Deployment(project, **code, PREPING_KAFKA_PARTITIONS=str(PARTITIONS)) as system,
        ):
            measures[kind](system.with_backends())


if __name__ == "__main__":
    main(*sys.argv[1:])
