"""Running services follow their configuration's files."""

import json
import threading

import grpc
import pytest
from structlog.testing import capture_logs

from preping import v1
from preping.config.base import merge
from preping.config.catalog import Catalog
from preping.runtime.address import Address
from preping.runtime.channel import connect
from preping.runtime.reloading import Reloader
from preping.runtime.worker import Worker
from tests.support import scripted_model as scripted
from tests.support.deployment import SERVICES
from tests.support.processes import eventually


@pytest.fixture
def folder(project, deployment):
    """Served, and so far empty."""
    (folder := project.folder / "environments").mkdir()
    deployment.configs = [folder]
    project.size(1, 2).set(environment={"fixture": str(project.folder / "seed")})
    return folder


def declare(project, folder, name, **changes):
    (folder / f"{name}.yaml").write_text(json.dumps(merge(project.values, {"name": name, **changes})))


def logged(system, service, event):
    return [line for line in system.logs(service) if line["event"] == event]


def await_reload(system, service="all", **expected):
    eventually(
        lambda: any(expected.items() <= line.items() for line in logged(system, service, "configuration reloaded"))
    )


def test_an_environment_is_added_changed_kept_through_bad_files_and_removed(deployment, project, folder, model):
    system = deployment.start("all")
    declare(project, folder, "toy", watch={"first_build": True})
    eventually(system.runs)
    assert len(system.finish().outcomes) == 2

    declare(project, folder, "toy", practice={"tasks": 3})
    await_reload(system, changed=["toy"])
    assert system.metric("all", "preping_config_valid") == 1

    declare(project, folder, "toy", practice={"taks": 1})
    (refusal,) = eventually(lambda: logged(system, "all", "configuration refused"))
    assert all(part in refusal["cause"] for part in ("toy.yaml", "taks"))
    assert len(system.finish(system.begin(fresh=True)).outcomes) == 3
    assert system.metric("all", "preping_config_valid") == 0

    removed = threading.Event()
    model.script["solver"] = lambda request: removed.wait(60) and scripted.solve(request)
    run = system.begin()
    (folder / "toy.yaml").unlink()
    await_reload(system, removed=["toy"])
    removed.set()

    assert "No environment named 'toy'" in eventually(lambda: system.call("Run", "GetRun", run=run).progress.run.reason)
    with pytest.raises(grpc.RpcError, match="No environment named 'toy'"):
        system.begin()
    assert system.call("Playbook", "GetPlaybook", name="toy").playbook.bullets
    assert system.metric("all", "preping_config_valid") == 1
    assert len(logged(system, "all", "configuration refused")) == 1

    declare(project, folder, "toy")
    eventually(lambda: len(logged(system, "all", "configuration reloaded")) == 4)
    system.call("Run", "ResumeRun", run=run)
    assert system.finish(run).run.id == run


def test_a_run_waits_for_each_service_to_learn_of_its_environment(deployment, project, folder):
    system = deployment.with_backends()
    for service in ("memory-store", "solver", "proposer", "validator", "curator"):
        (folder / service).mkdir()
        system.configs = [folder / service]
        system.start(service)
    declare(project, folder / "memory-store", "toy")
    await_reload(system, "memory-store", added=["toy"])
    run = system.begin()

    for service in ("solver", "proposer", "validator", "curator"):  # As a run comes to them.
        eventually(lambda service=service: "does not know the environment toy yet" in system[service].log.read_text())
        declare(project, folder / service, "toy")

    assert system.finish(run).fates == {"solved": 2}
    assert not any(system.metric(service, "preping_dead_letters_total") for service in SERVICES)


async def test_a_stage_that_has_begun_waits_for_a_solver_that_is_behind(deployment, project, folder):
    system, attempts = deployment.start("solver"), []

    async with connect(Address(system.env["PREPING_SOLVER"]), patience=30) as channel:
        worker = Worker(Catalog(), store=None, bus=None, pool=None, solver=v1.SolverServiceStub(channel))

        async def ask():
            attempts.append(1)
            if len(attempts) == 2:
                declare(project, folder, "toy")
            return await worker.solver.ListTools(v1.ListToolsRequest(name="toy"))

        assert (await worker.once_known(ask)).toolset.tools


def mount(project, folder, revision, **tasks):
    """As the kubelet does: new files in a hidden folder, one link turned to it, and a link for each file."""
    (hidden := folder / f"..{revision}").mkdir()
    for name, count in tasks.items():
        declare(project, hidden, name, practice={"tasks": count})
    (folder / "..data_tmp").symlink_to(hidden.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for link in folder.glob("*.yaml"):
        if link.stem not in tasks:
            link.unlink()
    for name in tasks:
        if not (link := folder / f"{name}.yaml").is_symlink():
            link.symlink_to(f"..data/{name}.yaml")


def test_a_config_map_is_followed_through_its_swapped_link(deployment, project, folder):
    mount(project, folder, 1, kept=1, altered=1, dropped=1)
    system = deployment.start("all")

    mount(project, folder, 2, kept=1, altered=2, new=1)

    await_reload(system, added=["new"], changed=["altered"], removed=["dropped"])
    assert len(system.finish(system.begin("altered")).outcomes) == 2


async def test_a_file_that_is_gone_or_half_written_for_one_look_changes_nothing(project, folder):
    declare(project, folder, "toy", review="always")
    reloader = Reloader(catalog := Catalog.read([folder]))

    for step in ((folder / "toy.yaml").unlink, lambda: declare(project, folder, "toy")):
        step()
        await reloader.reload()
        assert [each.review for each in catalog] == ["always"]

    await reloader.reload()
    assert [each.review for each in catalog] == ["auto"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: [", "bad.yaml"),
        (b"", "bad.yaml"),
        (b"\xff\xfe\x00", "bad.yaml"),
        (b"{name: toy, environment: {mcp: {url: 'http://a.test'}}}", "Two configurations are named 'toy'"),
    ],
)
async def test_one_bad_file_holds_back_the_whole_change(project, folder, content, cause):
    declare(project, folder, "toy")
    reloader = Reloader(catalog := Catalog.read([folder]))
    declare(project, folder, "good")
    (folder / "bad.yaml").write_bytes(content)

    with capture_logs() as logs:
        for _ in range(3):
            await reloader.reload()

    assert [(cause in line["cause"], line["exc_info"]) for line in logs] == [(True, False)]
    assert [each.name for each in catalog] == ["toy"]
