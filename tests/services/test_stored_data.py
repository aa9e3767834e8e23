"""Backups, retention, and the store of an earlier release."""

import gzip
import os
import shutil
import sqlite3
import time
import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import pytest

from benchmarks import history
from preping import v1
from preping.config.process import ProcessSettings
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import open_store
from preping_memory_store.runs import retention
from preping_memory_store.storage import backup, layout
from preping_memory_store.storage.opening import open_storage
from preping_memory_store.storage.transaction import Database
from tests.support import daemons
from tests.support.project import ROOT
from tests.support.scripted_model import Http, validate
from tests.support.studied import IGNORED, REPLACES, script_study

FIXTURES = ROOT / "tests/fixtures/format-1"


def cells(home):
    with closing(sqlite3.connect(home / "store.sqlite")) as database:
        return set(database.execute("SELECT * FROM cells"))


async def test_everything_moves_to_redis_and_back(project, tmp_path):
    await project.build()
    project.cli("backup", "first.gz")
    with daemons.redis(tmp_path) as redis:
        env = os.environ | {"PREPING_REDIS": redis.address}
        project.cli("restore", "first.gz", env=env)
        assert "not empty" in project.error("restore", "first.gz", env=env)
        project.cli("backup", "second.gz", env=env)
    project.cli("restore", "second.gz", env=os.environ | {"PREPING_HOME": str(tmp_path / "other")})

    assert cells(tmp_path / "other") == cells(project.home)


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda data: data[:-40], "not a whole backup"),
        (lambda data: gzip.compress(b"\n".join(gzip.decompress(data).splitlines()[:-2])), "not a whole backup"),
        (lambda _: gzip.compress(b'{"preping_backup": 3}'), "Upgrade Preping"),
    ],
)
def test_a_damaged_or_newer_backup_restores_nothing(project, damage, expected):
    (project.folder / "bad.gz").write_bytes(damage((FIXTURES / "backup.gz").read_bytes()))

    assert expected in project.error("restore", "bad.gz")
    assert {bucket for bucket, _, _ in cells(project.home)} == {"meta"}


async def test_old_trajectories_expire_except_those_that_a_bullet_cites(project):
    built = await project.size(1, 4).build()

    async def trajectories_after(days):
        async with open_storage(ProcessSettings()) as storage:
            await retention.expire(Database(storage), days)
        return sorted(
            key for bucket, key, _ in cells(project.home) if bucket.startswith("records") and key.endswith("solve")
        )

    assert len(await trajectories_after(1)) == 4
    assert await trajectories_after(0) == ["1/1/solve", "1/2/solve", "1/3/solve"]
    assert project.json("explain", "toy", built.bullets[0].id)["tasks"][0]["steps"]
    project.cli("report", "toy")
    assert "3 of 4 solved" in (project.folder / "toy-report.html").read_text()


@pytest.mark.parametrize("kind", ["store", "backup"])
def test_format_1_opens_whole_and_its_unfinished_run_resumes(project, deployment, kind):
    project.home.mkdir()
    if kind == "store":
        shutil.copy(FIXTURES / "store.sqlite", project.home)
    else:
        project.cli("restore", FIXTURES / "backup.gz")

    playbook = deployment.start("all").call("Playbook", "GetPlaybook", name="toy")
    assert playbook.text == (FIXTURES / "playbook.md").read_text()
    assert project.json("explain", "toy", playbook.playbook.bullets[0].id)["tasks"][0]["verdict"]["feasibility"] == 5
    deployment.call("Run", "ResumeRun", run="toy")
    assert deployment.finish().run.version == 3


@pytest.mark.parametrize("kind", ["store", "backup"])
async def test_format_2_opens_whole_and_its_unfinished_study_resumes(project, model, kind):
    fixtures = FIXTURES.with_name("format-2")
    project.home.mkdir()
    if kind == "store":
        shutil.copy(fixtures / "store.sqlite", project.home)
    else:
        project.cli("restore", fixtures / "backup.gz")

    assert project.cli("show", "toy").stdout == (fixtures / "playbook.md").read_text()
    resumed = await script_study(project, model).build(resume=True)
    assert resumed.contents == sorted([IGNORED, REPLACES])
    assert project.json("explain", "toy", resumed.bullets[0].id)["experiments"][0]["calls"][0]["step"]["result"]


async def test_a_study_that_a_rule_cites_outlives_its_runs_other_records(project, model):
    built = await script_study(project, model, REPLACES).build()
    async with open_storage(ProcessSettings()) as storage:
        await retention.expire(Database(storage), 0)

    assert project.json("explain", "toy", built.bullets[0].id)["experiments"]
    project.cli("report", "toy")


async def test_a_run_whose_records_are_ahead_of_it_resumes(project, model):
    """As in a backup that was taken while it ran."""
    model.script["validator"] = Http(500)
    run = (await project.size(1, 1).build()).run
    earlier = {cell for cell in cells(project.home) if not cell[0].startswith("records")}
    model.script["validator"] = validate
    await project.build(resume=True)
    with closing(sqlite3.connect(project.home / "store.sqlite")) as database, database:
        database.executemany("REPLACE INTO cells VALUES (?, ?, ?)", earlier)

    resumed = await project.build(resume=True)

    assert (resumed.run.id, resumed.fates, len(resumed.bullets)) == (run.id, {"solved": 1}, 1)


def test_a_folder_in_place_of_a_file_is_named(project):
    assert "is a folder" in project.error("backup", ".")


async def expire(days):
    async with open_storage(ProcessSettings()) as storage:
        await retention.expire(Database(storage), days)


@pytest.mark.parametrize("ending", ["failed", "cancelled", "abandoned"])
async def test_a_run_that_never_completed_expires_and_says_so_when_resumed(project, model, monkeypatch, ending):
    model.script["validator"] = Http(500)
    run = (await project.size(1, 1).build()).run
    async with open_store(ProcessSettings()) as store:
        if ending != "failed":
            await store.runs.ResumeRun(v1.ResumeRunRequest(run=run.id))
        if ending == "cancelled":
            await store.runs.CancelRun(v1.CancelRunRequest(run=run.id))
    ConfigSource(file=project.file).save(project.home, run.id)
    before = cells(project.home)
    await expire(1)
    assert cells(project.home) == before

    monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: time.time() + 2 * 86_400))
    for _ in range(1 + (ending == "abandoned")):
        await expire(1)

    left = {key for bucket, key, _ in cells(project.home) if bucket.endswith(run.id)}
    assert {"run", "0/0/survey"} <= left
    assert not {key for key in left if key.endswith(("draft", "solve", "snapshot"))}
    assert "has expired" in project.error("resume", "toy")
    if ending == "failed":
        project.cli("report", "toy")


async def test_old_verifications_leases_days_and_sessions_leave_nothing_behind(project):
    await project.size(1, 1).build()
    async with project.pipeline() as pipeline:
        run = (await pipeline.store.runs.StartRun(v1.StartRunRequest(name="toy", verify=True))).run
        pipeline.runs.add(run.id)
        await pipeline.store.ended(run.id)

    async def add(transaction):
        for name, ends in (("old", 1), ("new", 2**32)):
            token = v1.Token(expire_time={"seconds": ends})
            transaction.put((layout.CREDENTIALS, name), v1.Credential(is_session=True, token=token))
            transaction.put((layout.CREDENTIALS, f"named-{name}"), v1.Credential(token=token))
            transaction.put((layout.ENVIRONMENT_LEASES, name), v1.Lease(expires=ends))
            transaction.put((layout.DAYS, time.strftime("%Y-%m-%d", time.gmtime(ends))), v1.Day())
        transaction.put((layout.leases(run.id), "left"), v1.Lease())
        transaction.put((layout.charges(run.id), "left"), v1.ChargeRequest())

    async with open_storage(ProcessSettings()) as storage:
        await Database(storage).change("", add)
        await retention.expire(Database(storage), 0)

        assert not [bucket for bucket in await storage.buckets() if run.id in bucket]
        assert sorted(await storage.keys(layout.CREDENTIALS)) == ["named-new", "named-old", "new"]
        assert await storage.keys(layout.ENVIRONMENT_LEASES) == ["new"]
        assert await storage.keys(layout.DAYS) == ["2106-02-07"]


async def test_a_long_history_is_compressed_and_is_never_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_CHUNK_BYTES", 10_000)
    monkeypatch.setattr(backup, "_VALUES_PER_LINE", 2)
    await history.edit(new := tmp_path / "new", bullets=200, edits=100)
    history.as_format_1(new, file := tmp_path / "all.gz")

    async with open_store(ProcessSettings(home=(old := tmp_path / "old"))) as store:
        async with open_storage(ProcessSettings(home=old)) as storage:
            tracemalloc.start()
            await backup.restore(storage, file)
            listed = await store.versions.ListVersions(v1.ListVersionsRequest(name="long"))
            await backup.back_up(storage, file)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        latest = await store.version("long")

    plain, packed = (sum(len(value) for _, _, value in cells(home)) for home in (old, new))
    assert peak < plain / 2
    assert packed < plain * 0.7
    assert [each.bullets for each in listed.versions] == list(range(300, 199, -1))
    async with open_store(ProcessSettings(home=new)) as store:
        assert await store.version("long") == latest
