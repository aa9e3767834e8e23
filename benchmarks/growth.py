"""What each item costs at ten times the usual size, against the usual size.

python -m benchmarks.growth [tools|bullets|runs|environments|episodes] [--baseline FOLDER]

Each size gets a new `preping serve all`, which is driven through its RPCs. The figures are that process's CPU time and
peak memory, so the scripted model and the tool server are not in them. Fixed costs would hide growth, so the same work
is first done at a size of 1, and what that cost is taken off the other two. `--baseline` also measures another copy of
the source, such as a `git archive` of an earlier commit. It needs Linux.
"""

import argparse
import json
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from benchmarks.checkouts import checkouts, without_newer_keys
from benchmarks.workload import prose
from preping import v1
from tests.support import scripted_model as scripted
from tests.support.deployment import Deployment
from tests.support.project import Project

TARGET = 1.3
# Two equal processes differ by about this much, so a smaller gain at the usual size is counted as this much.
LEAST_MEGABYTES = 2
RUN_SECONDS = 150
REPEATS = 5


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def tools(system: Any, count: int) -> None:
    """Builds of 2 x 4 tasks, with a survey and, but for the baseline, experiments. They find nothing."""
    system.model.script["curator"] = {"operations": []}
    schema = {"type": "object", "properties": {name: {"type": "string", "description": name * 9} for name in "abcd"}}
    listed = [{"name": f"tool_{n}", "description": prose(n, 250), "inputSchema": schema} for n in range(count)]
    is_baseline = "PYTHONPATH" in system.env
    system.project.add_tools(listed).set(practice={"survey": True} | ({} if is_baseline else {"experiments": 1}))
    system.start("all")
    for _ in range(REPEATS):
        build(system, fresh=True)


def bullets(system: Any, count: int) -> None:
    """An import, and then builds that keep every bullet, each with an edit meanwhile, a fetch and selections."""
    system.project.set(playbook={"max_tokens": 500_000}, model={"context": 1_000_000})
    system.start("all")
    given = ({"section": v1.SECTION_PITFALLS, "content": prose(n, 200), "tools": ["lookup"]} for n in range(count))
    changes = [{"kind": v1.EDIT_KIND_IMPORT, "bullet": bullet} for bullet in given]
    first = system.call("Version", "Edit", name="toy", changes=changes).playbook.bullets[0]
    for turn in range(REPEATS):
        run_id = system.begin()
        reworded = {"kind": v1.EDIT_KIND_REWORD, "bullet": {"id": first.id, "content": f"Wording {turn}."}}
        system.call("Version", "Edit", name="toy", changes=[reworded])
        assert finish(system, run_id).bullets >= count
        system.call("Playbook", "GetPlaybook", name="toy")
        for query in range(10):
            system.call("Playbook", "GetPlaybook", name="toy", query=prose(query, 80), max_tokens=1000)


def runs(system: Any, count: int) -> None:
    """Builds of one task in one environment, and then listings of them all and of their versions."""
    system.project.size(1, 1)
    system.start("all")
    for _ in range(count):
        build(system, fresh=True)
    for _ in range(REPEATS):
        page = system.call("Run", "ListRuns")
        while page.next_page_token:
            page = system.call("Run", "ListRuns", page_token=page.next_page_token)
        system.call("Version", "ListVersions", name="toy")


def environments(system: Any, count: int) -> None:
    """A build of one task and a fetch for each, and then the fleet's listing and the metrics."""
    (folder := system.project.folder / "environments").mkdir()
    (folder / "seed").mkdir()
    for number in range(count):
        (folder / f"{number}.yaml").write_text(json.dumps(system.project.size(1, 1).values | {"name": f"e{number}"}))
    system.configs = [folder]
    system.start("all")
    for number in range(count):
        build(system, f"e{number}")
        system.call("Playbook", "GetPlaybook", name=f"e{number}")
    for _ in range(REPEATS):
        if "PYTHONPATH" not in system.env:  # The baseline has no fleet.
            assert len(system.call("Fleet", "ListEnvironments").environments) == count
        system.metric("all", "preping_tasks_total")


def episodes(system: Any, count: int) -> None:
    """One run that judges them all, and learns a bullet from each that it admits."""
    system.start("all")
    words = map(scripted.topic, range(count))
    steps = {word: {"tool": "lookup", "arguments_json": "{}", "result": f"{word} {prose(word, 700)}"} for word in words}
    given = [{"task": {"instruction": f"Look up {word}."}, "trajectory": {"steps": [steps[word]]}} for word in steps]
    assert sum(build(system, episodes=given).totals.fates.values()) == count


KINDS: dict[Callable[[Any, int], None], int] = {tools: 50, bullets: 200, runs: 100, environments: 30, episodes: 100}


def build(system: Any, name: str = "toy", **fields: Any) -> v1.Run:
    return finish(system, system.begin(name, **fields))


def finish(system: Any, run_id: str) -> v1.Run:
    request = v1.WatchRunRequest(run=run_id)
    for update in v1.RunServiceStub(system.channel).WatchRun(request, timeout=RUN_SECONDS):
        run: v1.Run = update.progress.run
    assert run.state == v1.RUN_STATE_COMPLETED, run.reason
    return run


def measure(work: Callable[[Any, int], None], count: int, variables: dict[str, str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder, scripted.ScriptedModel() as model:
        model.before = lambda _: model.requests.clear()
        project = without_newer_keys(Project(Path(folder), model))
        with Deployment(project, PREPING_HOME=str(project.home), **variables) as system:
            system.model = model
            work(system, count)
            process = Path(f"/proc/{system['all'].process.pid}")
            user, kernel = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
            (peak,) = re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())
    return Cost((int(user) + int(kernel)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024)


def report(work: Callable[[Any, int], None], variables: dict[str, str]) -> None:
    usual, costs = KINDS[work], []
    for count in (1, usual, 10 * usual):
        try:
            costs.append(cost := measure(work, count, variables))
        except grpc.RpcError as error:
            print(f"{work.__name__} {count}: did not finish ({error.code().name})")
            return
        print(f"{work.__name__} {count}: {cost.seconds:.2f} CPU s, {cost.megabytes:.1f} MB", flush=True)
    fixed, small, large = costs
    more = (10 * usual - 1) / (usual - 1)
    seconds = (large.seconds - fixed.seconds) / max(small.seconds - fixed.seconds, 0.01) / more
    memory = (large.megabytes - fixed.megabytes) / max(small.megabytes - fixed.megabytes, LEAST_MEGABYTES) / more
    verdict = "met" if max(seconds, memory) <= TARGET else "missed"
    print(f"{work.__name__}, for each: {seconds:.2f} times the CPU and {memory:.2f} times the memory; {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", nargs="?", choices=[work.__name__ for work in KINDS])
    parser.add_argument("--baseline", metavar="FOLDER")
    options = parser.parse_args()
    for variables in checkouts(options.baseline):
        for each in KINDS:
            if options.kind in (None, each.__name__):
                report(each, variables)
