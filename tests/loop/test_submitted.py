"""Runs that learn from episodes which they are given."""

import pytest

from preping import v1
from preping.config.catalog import Catalog
from preping.config.file import load
from preping.errors import RefusedError
from preping.runtime.bus import MemoryBus
from preping_memory_store.api.feedback import Feedback
from preping_memory_store.runs import submitted
from preping_memory_store.storage import layout
from preping_memory_store.storage.sqlite import SqliteStorage, open_sqlite
from preping_memory_store.storage.transaction import Database
from tests.support.scripted_model import Http, topic


def episode(number):
    """Every fourth is infeasible, and every other comes with its verdict."""
    step = v1.Step(tool="lookup", arguments_json="{}", result=f"{topic(number)} is present")
    given = v1.Episode(task={"instruction": f"Look up {topic(number)}."}, trajectory={"steps": [step]})
    if number % 2 == 0:
        given.verdict.CopyFrom(v1.Verdict(feasibility=5, completion=5, evidence=[{"step": 1, "quote": "is present"}]))
    return given


@pytest.fixture
def written(monkeypatch):
    """The size of each value that the store writes."""
    sizes, commit = [], SqliteStorage.commit

    async def counting(self, expected, writes):
        sizes.extend(len(value or b"") for value in writes.values())
        return await commit(self, expected, writes)

    monkeypatch.setattr(SqliteStorage, "commit", counting)
    return sizes


async def test_four_times_the_episodes_write_about_four_times_the_bytes(project, model, written):
    model.script["curator"], each = {"operations": []}, []
    async with project.pipeline() as pipeline:
        for count in (50, 200):
            written.clear()
            run = await pipeline.finish(v1.StartRunRequest(name="toy", episodes=map(episode, range(count))))
            each.append(sum(written) / count)
        progress = await pipeline.store.progress(run.id)

    outcomes = [outcome for iteration in progress.iterations for outcome in iteration.outcomes]
    assert [outcome.task.instruction for outcome in outcomes] == [episode(n).task.instruction for n in range(200)]
    assert dict(run.totals.fates) == {"solved": 150, "infeasible": 50}
    assert len(model.asked("validator")) == 25 + 100
    assert each[1] < 1.3 * each[0]


async def test_a_run_that_fails_part_way_resumes_with_every_episode(project, model, monkeypatch):
    monkeypatch.setattr(submitted, "PER_ITERATION", 3)
    model.before = lambda request: request.role == "reflector" and "-2-" in request.tasks[0] and Http(400)
    async with project.pipeline() as pipeline:
        request = v1.StartRunRequest(name="toy", episodes=map(episode, range(8)), request_id="once")
        with pytest.raises(RefusedError, match="iteration 2 broke"):
            await pipeline.finish(request)
        model.before = lambda _: None
        run = await pipeline.finish(request)

    assert (dict(run.totals.fates), run.bullets, run.iteration) == ({"solved": 6, "infeasible": 2}, 6, 3)


async def test_an_episode_costs_the_same_however_many_wait_and_those_of_format_1_go_first(project, written):
    config = load(project.set(online={"enabled": True, "batch": 3}).file)
    queued = {
        (layout.FEEDBACK, "toy"): v1.Feedback(waiting=["5f3a"]).SerializeToString(),
        layout.waiting("toy", "5f3a"): episode(999).SerializeToString(),
    }
    async with open_sqlite(project.home / "queue.db") as storage:
        await storage.commit({}, queued)
        feedback, sizes = Feedback(database := Database(storage), Catalog([config]), MemoryBus()), []
        for given in map(episode, range(200)):
            written.clear()
            fields = {"instruction": given.task.instruction, "trajectory": given.trajectory}
            await feedback.SubmitEpisode(v1.SubmitEpisodeRequest(name="toy", **fields), None)
            sizes.append(sum(written))
        await feedback.start_batch("toy")
        (run_id,) = await storage.read_bucket(layout.ACTIVE)
        batch = await database.reader().get(layout.submitted(run_id), v1.Submitted)

    assert max(sizes) < 1.3 * min(sizes)
    assert [each.task for each in batch.episodes] == [episode(number).task for number in (999, 0, 1)]
