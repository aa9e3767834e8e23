"""Past each stated limit, the refusal names it, and comes before any work."""

import pytest

from preping import v1
from preping.config.catalog import Catalog
from preping.config.file import load
from preping.errors import BudgetSpentError, ConfigError, InvalidRequestError, PrepingError, RefusedError
from preping.runtime.channel import Store
from preping_cli.embedded import embedded
from preping_memory_store.api import runs


@pytest.fixture
async def store(project):
    async with embedded(project.home, Catalog([load(project.set(online={"enabled": True}).file)])) as channel:
        yield Store(channel)


async def test_tools(project, model):
    project.add_tools([{"name": f"tool_{number}", "inputSchema": {"type": "object"}} for number in range(4998)])

    async with project.pipeline() as pipeline:
        with pytest.raises(PrepingError, match="limit of 5,000 tools"):
            await pipeline.check(pipeline.config.run_settings())
    assert not model.requests


async def test_bullets(store):
    def imports(numbers):
        bullets = ({"section": v1.SECTION_APIS, "content": f"{number} {'x' * 1100}"} for number in numbers)
        return v1.EditRequest(name="toy", changes=[{"kind": v1.EDIT_KIND_IMPORT, "bullet": each} for each in bullets])

    with pytest.raises(InvalidRequestError, match="10,000 changes"):
        await store.versions.Edit(imports(range(10_001)))
    await store.versions.Edit(imports(range(10_000)))
    with pytest.raises(RefusedError, match="limit of 16 MiB"):
        await store.versions.Edit(imports(range(10_000, 16_000)))
    assert len((await store.version("toy")).bullets) == 10_000


async def test_runs_in_progress(store, monkeypatch):
    monkeypatch.setattr(runs, "MAX_IN_PROGRESS", 2)
    for request_id in "aba":
        await store.runs.StartRun(v1.StartRunRequest(name="toy", request_id=request_id))

    with pytest.raises(BudgetSpentError, match="limit of 2 runs in progress"):
        await store.runs.StartRun(v1.StartRunRequest(name="toy"))
    await store.runs.CancelRun(v1.CancelRunRequest(run="toy"))
    assert (await store.runs.StartRun(v1.StartRunRequest(name="toy"))).run.id


def test_environments(tmp_path):
    with pytest.raises(ConfigError, match="limit is 10,000 environments"):
        Catalog.read([tmp_path / f"{number}.yaml" for number in range(10_001)])


async def test_episodes(store):
    with pytest.raises(InvalidRequestError, match="at most 1,000 episodes"):
        await store.runs.StartRun(v1.StartRunRequest(name="toy", episodes=[{}] * 1001))

    request = v1.SubmitEpisodeRequest(name="toy", instruction="Look.", trajectory={"steps": [{"tool": "lookup"}]})
    for _ in range(1000):
        await store.feedback.SubmitEpisode(request)
    with pytest.raises(BudgetSpentError, match="1,000 episodes are already waiting"):
        await store.feedback.SubmitEpisode(request)
