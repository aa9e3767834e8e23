"""What an agent waits for: fetching, selecting, a rollback, and starting up.

python -m benchmarks.serving
"""

import asyncio
import multiprocessing
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import grpc
import psutil

from benchmarks.selection import labelled
from benchmarks.workload import prose, workload
from preping import Client, v1
from preping.playbook.selection import Selector
from tests.support.deployment import Deployment
from tests.support.processes import free_port

METHOD = "/preping.v1.PlaybookService/GetPlaybook"
REQUEST = v1.GetPlaybookRequest(name="toy", view=v1.VIEW_RENDERED).SerializeToString()
TOKEN = (("authorization", "Bearer agent"),)
OPERATOR = (("authorization", "Bearer operator"),)
CALLERS, SECONDS, ROUNDS = 8, 3, 3


def percentiles(seconds: Sequence[float]) -> str:
    cuts = statistics.quantiles(seconds, n=100)
    return f"p50 {1000 * cuts[49]:.2f} ms, p99 {1000 * cuts[98]:.2f} ms"


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bare_server(address: str, reply: bytes) -> None:
    async def answer(request: bytes, context: object) -> bytes:
        return reply

    async def serve() -> None:
        _, service, method = METHOD.split("/")
        handler = grpc.method_handlers_generic_handler(service, {method: grpc.unary_unary_rpc_method_handler(answer)})
        server = grpc.aio.server(handlers=[handler])
        server.add_insecure_port(address)
        await server.start()
        await server.wait_for_termination()

    asyncio.run(serve())


async def load(address: str) -> list[float]:
    async def caller(fetch: Any) -> None:
        while (started := time.perf_counter()) < until:
            await fetch(REQUEST, metadata=TOKEN)
            seconds.append(time.perf_counter() - started)

    async with grpc.aio.insecure_channel(address) as channel:
        await channel.channel_ready()
        seconds, until = list[float](), time.perf_counter() + SECONDS
        await asyncio.gather(*(caller(channel.unary_unary(METHOD)) for _ in range(CALLERS)))
    return seconds


def fetching(system: Any) -> None:
    reply, address = system.channel.unary_unary(METHOD)(REQUEST, metadata=TOKEN), f"127.0.0.1:{free_port()}"
    bare = multiprocessing.get_context("spawn").Process(target=bare_server, args=(address, reply), daemon=True)
    bare.start()
    servers = {
        "bare": (address, psutil.Process(bare.pid)),
        "store": (system.env["PREPING_SERVER"], psutil.Process(system["memory-store"].process.pid)),
    }
    asyncio.run(load(address))
    busy = {name: sum(process.cpu_times()[:2]) for name, (_, process) in servers.items()}
    seconds: dict[str, list[float]] = {name: [] for name in servers}
    for name in [*servers] * ROUNDS:
        seconds[name] += asyncio.run(load(servers[name][0]))
    for name, own in seconds.items():
        cpu = (sum(servers[name][1].cpu_times()[:2]) - busy[name]) / len(own)
        print(f"{name}: {len(own) / SECONDS / ROUNDS:.0f} a second, {percentiles(own)}, server CPU {1e6 * cpu:.0f} us")
    print(f"ratio {len(seconds['store']) / len(seconds['bare']):.2f}, for {len(reply):,} bytes")
    bare.kill()


def rolling_back(system: Any, edit: Callable[[int], object]) -> None:
    updates, seconds = Client(system.replicas["memory-store"][1].address, "agent").watch("toy"), []
    next(updates)
    for number in range(20):
        edit(1000 + number)
        next(updates)
        rollback = v1.VersionServiceStub(system.channel).Rollback
        seconds.append(timed(lambda: (rollback(v1.RollbackRequest(name="toy"), metadata=OPERATOR), next(updates))))  # noqa: B023
    print(f"rollback to a watcher on another replica: at most {1000 * max(seconds):.0f} ms in 20")


def selecting() -> None:
    playbook, queries = labelled()
    chance, own = random.Random(1), list(playbook.bullets)
    for number in range(len(own), 5000):
        other = chance.choice(own)
        playbook.bullets.add(
            id=str(number),
            section=other.section,
            content=f"{other.content} {prose(number, 40)}",
            tools=[f"{other.tools[0]}_{number % 16}"],
        )
    started = time.perf_counter()
    selector = Selector(playbook)
    indexing = time.perf_counter() - started
    seconds = [timed(lambda: selector.select(query, max_tokens=1000)) for query in [*queries] * 5]  # noqa: B023
    print(f"selecting from 5,000 bullets: {percentiles(seconds)}; indexing once, {indexing:.2f} s")


def starting() -> None:
    commands: dict[str, list[Path | str]] = {"preping --help": [Path(sys.executable).with_name("preping"), "--help"]}
    commands |= {code: [Path(sys.executable), "-c", code] for code in ("import preping", "from preping import Client")}
    for name, command in commands.items():
        seconds = [timed(lambda: subprocess.run(command, capture_output=True, check=True)) for _ in range(11)]  # noqa: B023
        print(f"{name}: median {statistics.median(seconds):.3f} s")


def main() -> None:
    tokens = {"PREPING_AGENT_TOKEN": "agent", "PREPING_OPERATOR_TOKEN": "operator"}
    with workload() as (project, _), Deployment(project, **tokens) as system:

        def edit(*numbers: int) -> None:
            bullets = [v1.Bullet(section=v1.SECTION_PITFALLS, content=prose(number, 160)) for number in numbers]
            request = v1.EditRequest(
                name="toy", changes=[v1.Change(kind=v1.EDIT_KIND_ADD, bullet=each) for each in bullets]
            )
            v1.VersionServiceStub(system.channel).Edit(request, metadata=OPERATOR)

        system.with_backends().start("memory-store").start("memory-store")
        edit(*range(200))
        fetching(system)
        rolling_back(system, edit)
    selecting()
    starting()


if __name__ == "__main__":
    main()
