"""A scripted model with the authors' latencies and sizes. It measures overhead and schedule, never quality."""

import hashlib
import json
import random
import re
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.checkouts import without_newer_keys
from preping import v1
from tests.support import scripted_model as scripted
from tests.support.project import Project

UNIT_SECONDS = 0.1
UNITS = {"proposer": 20, "solver": 3, "validator": 4, "summarizer": 4, "reflector": 8, "curator": 8}
# About 64 tokens, the unit in which DeepSeek caches.
CACHE_BLOCK = 256


def shape_of(text: str) -> tuple[str, int, bool]:
    """A task's topic, its solver calls (4 to 15), and whether it is feasible (84%)."""
    topic = next(iter(scripted.topics_in(text)), "")
    chance = random.Random(topic)
    return topic, chance.randint(4, 15), chance.random() < 0.84


def prose(seed: object, length: int) -> str:
    chance = random.Random(str(seed))
    return " ".join("".join(chance.choices("aeioulnrst", k=7)) for _ in range(length // 8))


class Workload:
    """Also keeps the account of an ideal prefix cache, which holds a prompt once it has been answered."""

    def __init__(self, model: Any) -> None:
        self.sent: Counter[str] = Counter()
        self.uncached: Counter[str] = Counter()
        self.largest: Counter[str] = Counter()
        self.times: dict[str, list[float]] = defaultdict(list)
        self._model, self._cache, self._lock = model, set[bytes](), threading.Lock()
        model.before = self._wait
        model.script |= {"solver": _solve, "validator": _validate, "curator": _curate}

    def _wait(self, request: Any) -> None:
        answer_at = time.monotonic() + UNITS[request.role] * UNIT_SECONDS
        text = json.dumps([request.body.get("tools"), request.body["messages"]])
        digest, blocks = hashlib.md5(), []
        for end in range(CACHE_BLOCK, len(text), CACHE_BLOCK):
            digest.update(text[end - CACHE_BLOCK : end].encode())
            blocks.append(digest.digest())
        with self._lock:
            self._model.requests.clear()
            self.times[request.role].append(time.monotonic())
            self.sent[request.role] += len(text)
            self.uncached[request.role] += len(text) - CACHE_BLOCK * sum(block in self._cache for block in blocks)
            self.largest[request.role] = max(self.largest[request.role], len(text))
        time.sleep(max(0, answer_at - time.monotonic()))
        self._cache.update(blocks)


@contextmanager
def workload() -> Iterator[tuple[Any, Workload]]:
    """A 10 x 10 bare build on 23 tools, with a playbook budget that holds every bullet, as the authors' does."""
    with tempfile.TemporaryDirectory() as folder, scripted.ScriptedModel() as model:
        tools = [
            {"name": f"tool_{n}", "description": prose(n, 250), "inputSchema": {"type": "object"}} for n in range(20)
        ]
        project = (
            without_newer_keys(Project(Path(folder), model))
            .add_tools(tools)
            .size(10, 10)
            .set(playbook={"max_tokens": 20_000})
        )
        yield project, Workload(model)


def critical_path(iterations: Sequence[Sequence[str]]) -> float:
    """Seconds that these tasks take if only the method's own dependencies are waited for."""
    remembered = curated = 0
    for instructions in iterations:
        start = max(remembered + UNITS["proposer"], curated)
        judged = [
            (start + calls * UNITS["solver"] + UNITS["validator"], ok) for _, calls, ok in map(shape_of, instructions)
        ]
        remembered = max(at for at, _ in judged) + UNITS["summarizer"]
        curated = max([curated, *(at + UNITS["reflector"] + UNITS["curator"] for at, feasible in judged if feasible)])
    return max(remembered, curated) * UNIT_SECONDS


def seconds_of(run: v1.Run) -> float:
    return (run.update_time.ToNanoseconds() - run.create_time.ToNanoseconds()) / 1e9


def _solve(request: Any) -> Any:
    topic, calls, _ = shape_of(request.user)
    if len(request.results) + 1 >= calls:
        return "Done."
    # The key comes back in the result, which makes 700 characters a step.
    return scripted.calls(("lookup", {"key": prose((topic, len(request.results)), 336)}))


def _validate(request: Any) -> Any:
    return scripted.verdict("is present", feasibility=5 if shape_of(request.user)[2] else 2)


def _curate(request: Any) -> Any:
    insights = zip(request.tasks, re.findall(r"Key insight: (.*)", request.user), strict=True)
    return {
        "operations": [scripted.add(prose((insight, n), 304), task) for task, insight in insights for n in range(2)]
    }
