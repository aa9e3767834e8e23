"""Storage that is full or damaged: the error names it, nothing is half written, and work goes on after."""

import asyncio
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing

import pytest
from redis import Redis

from preping import v1
from preping.config.catalog import Catalog
from preping.config.process import ProcessSettings
from preping.errors import ConfigError, DamagedStoreError, RefusedError, StorageFullError, UnavailableError
from preping.models.mailbox import AgentRequest, open_mailbox
from preping.runtime.access import ITSELF
from preping.runtime.address import Address
from preping.runtime.bus import MemoryBus
from preping.runtime.channel import Store, connect
from preping.runtime.guard import Guard
from preping.runtime.host import Host
from preping_cli.embedded import open_store
from preping_memory_store.runs import leases, retention
from preping_memory_store.service import MemoryStore
from preping_memory_store.storage import backup, layout
from preping_memory_store.storage.opening import open_storage
from preping_memory_store.storage.transaction import Database
from tests.services.test_faults import Trap
from tests.support import daemons
from tests.support.agent import reply
from tests.support.people import TOKENS, Visitor, http_addresses
from tests.support.processes import eventually
from tests.support.project import ROOT
from tests.support.scripted_model import topic

FORMAT_1 = ROOT / "tests/fixtures/format-1"


class Disk:
    def __init__(self, folder):
        self.folder = folder

    def fill(self):
        with pytest.raises(OSError, match="No space left"):
            (self.folder / "filler").write_bytes(bytes(shutil.disk_usage(self.folder).total + 1))

    def free(self):
        (self.folder / "filler").unlink()


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount a tmpfs")
    yield Disk(folder)
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
async def large_backup(tmp_path):
    """The first release's store, with 6 MB of records that come after its playbook."""
    async with open_storage(ProcessSettings(home=tmp_path / "source")) as storage:
        await backup.restore(storage, FORMAT_1 / "backup.gz")
        await storage.commit({}, {("records/other", str(number)): bytes(2000) for number in range(3000)})
        await backup.back_up(storage, file := tmp_path / "large.gz")
    return file


def client_of(redis):
    return Redis("127.0.0.1", redis.port)


@pytest.fixture
def redis_client(project, deployment):
    """Of a Redis that the deployment's services store in."""
    redis = deployment.enter_context(daemons.redis(project.folder))
    deployment.env["PREPING_REDIS"] = redis.address
    return deployment.enter_context(client_of(redis))


@pytest.mark.parametrize("limit", ["memory", "disk"])
def test_a_full_redis_refuses_writes_serves_reads_and_its_run_goes_on(request, limit, project, deployment, model):
    disk = request.getfixturevalue("disk") if limit == "disk" else None
    redis = daemons.redis(project.folder, "--maxmemory", "64mb", *(["--dir", disk.folder] if disk else []))
    client, trap = deployment.enter_context(client_of(deployment.enter_context(redis))), Trap("solver")
    deployment.env["PREPING_REDIS"] = redis.address
    project.size(1, 4).set(model={"retry_seconds": 120})
    system = deployment.start("all")
    system.finish(system.begin())
    assert 0 < system.metric("all", "preping_storage_used_ratio") < 0.5
    assert system.metric("all", "preping_storage_writable") == 1

    trap.set(model)
    run = system.begin()
    with trap:
        if disk:
            disk.fill()
            client.set("acknowledged", bytes(10_000))  # Redis learns of the full disk only after it has replied.
        else:
            client.config_set("maxmemory", "1")
        eventually(lambda: system.metric("all", "preping_storage_writable") == 0)
    cause = "Redis cannot write to its disk" if disk else "Redis is at its memory limit"
    assert cause in project.error("build", env=system.client_env)
    assert system.metric("all", "preping_storage_up") == 1
    assert "lower case" in project.cli("show", "toy", env=system.client_env).stdout
    project.cli("backup", "while-full.gz", env=os.environ | {"PREPING_REDIS": redis.address})
    assert len(system.runs()) == 2
    disk.free() if disk else client.config_set("maxmemory", "64mb")

    project.cli("resume", run, env=system.client_env)
    built = system.finish(run)
    assert (built.fates, built.run.totals.trajectories) == ({"solved": 3, "infeasible": 1}, 4)
    assert system.metric("all", "preping_model_requests_total") == len(model.requests)
    eventually(lambda: system.metric("all", "preping_storage_writable") == 1)
    if disk:
        redis.kill().start()
        eventually(lambda: system.metric("all", "preping_storage_up") == 1)
        assert system.finish(run) == built


def test_a_build_that_follows_a_server_says_once_that_it_waits_for_room(project, deployment, model, redis_client):
    trap = Trap("solver").set(model)
    project.size(1, 1).set(model={"retry_seconds": 120})

    with project.start("build", env=deployment.start("all").client_env) as build:
        try:
            with trap:
                redis_client.config_set("maxmemory", "1")
            assert any("Redis is at its memory limit" in line for line in build.stderr)
            redis_client.config_set("maxmemory", "0")
            rest = build.stderr.read()
            assert (build.wait(), "memory limit" in rest) == (0, False), rest
        finally:
            build.kill()


def test_a_runs_page_says_that_it_waits_for_room(project, deployment, model, redis_client):
    trap = Trap("solver").set(model)
    deployment.env |= TOKENS
    project.size(1, 1).set(model={"retry_seconds": 120})
    (address,) = http_addresses(deployment.start("all", flags=("--http", "127.0.0.1:0")), "all")
    (visitor := deployment.enter_context(Visitor(address))).sign_in("operator-token")
    page = visitor.post("/playbooks/toy/runs", data={"csrf": visitor.csrf(), "action": "build"}).headers["location"]

    with trap:
        assert "memory limit" not in visitor.get(page).text
        redis_client.config_set("maxmemory", "1")

    assert "Redis is at its memory limit" in visitor.get(page).text
    redis_client.config_set("maxmemory", "0")
    eventually(lambda: "See what v1 changed" in visitor.get(page).text)


async def test_work_in_progress_outwaits_a_full_redis_and_keeps_its_lease(project, deployment, monkeypatch):
    """For longer than a lease lasts, and than a service waits for a store that is away."""

    monkeypatch.setattr(leases, "SECONDS", 2)
    redis, guard, bus = deployment.enter_context(daemons.redis(project.folder)), Guard(), MemoryBus()
    token = guard.invent(ITSELF)
    client, host = deployment.enter_context(client_of(redis)), Host(guard)
    async with (
        open_storage(ProcessSettings(redis=redis.address)) as storage,
        connect(Address(f"127.0.0.1:{host.listen('127.0.0.1:0')}", token), patience=0.1) as channel,
        host.running([MemoryStore(storage, Catalog.read([project.file]), bus, guard)], bus),
    ):
        store = Store(channel)
        run = (await store.runs.StartRun(v1.StartRunRequest(name="toy"))).run
        (key,) = (await store.records.ListDue(v1.ListDueRequest(run_id=run.id))).keys
        lease = (await store.records.Claim(v1.ClaimRequest(key=key, holder="first"))).lease
        client.config_set("maxmemory", "1")
        renewal = asyncio.ensure_future(store.records.Renew(v1.RenewRequest(lease=lease)))
        await asyncio.sleep(lease.expires - time.time() + 0.1)
        client.config_set("maxmemory", "0")

        assert not (await store.records.Claim(v1.ClaimRequest(key=key, holder="second"))).HasField("lease")
        await renewal


async def test_a_full_redis_writes_no_part_of_a_commit_and_expiry_makes_room(tmp_path):
    with daemons.redis(tmp_path) as redis, client_of(redis) as client:
        async with open_storage(ProcessSettings(redis=redis.address)) as storage:
            await backup.restore(storage, FORMAT_1 / "backup.gz")
            before = {key: client.hgetall(key) for key in client.scan_iter()}
            client.config_set("maxmemory", "1")

            with pytest.raises(StorageFullError):
                await storage.commit({}, {(layout.HEADS, "toy"): None, ("new", "cell"): b"value"})
            assert {key: client.hgetall(key) for key in client.scan_iter()} == before

            await retention.expire(Database(storage), 0)
            assert len(await storage.keys(layout.EXPIRED)) == len(await storage.keys(layout.RUNS))


def test_a_build_that_fills_the_disk_names_it_and_resumes(project, model, disk):
    options = {"env": os.environ | {"PREPING_HOME": str(disk.folder / "home")}}
    trap = Trap("solver").set(model)
    with project.size(3, 4).set(model={"retry_seconds": 120}).start("build", **options) as build:
        with trap:
            disk.fill()
        try:
            stderr = build.communicate(timeout=60)[1]
        finally:
            build.kill()

    assert build.returncode == 1
    assert not any(word in stderr for word in ("Traceback", "UNKNOWN", "Exception")), stderr
    assert f"the disk at {disk.folder} is full" in (last := stderr.splitlines()[-1])
    assert "preping resume" in last
    disk.fill()
    assert str(disk.folder) in project.error("resume", "toy", **options)

    disk.free()
    project.cli("resume", "toy", **options)
    (run,) = project.json("runs", **options)["runs"]
    assert {fate: count for fate, count in run["totals"]["fates"].items() if count} == {"solved": 9, "infeasible": 3}


def test_an_agents_reply_that_does_not_fit_is_refused_and_can_be_sent_again(project, model, disk, monkeypatch):
    monkeypatch.setenv("PREPING_HOME", str(disk.folder / "home"))
    with open_mailbox(disk.folder / "home") as mailbox, mailbox.sending() as process:
        mailbox.post(AgentRequest("r1", "solver", [], {}), "scope", process)
        disk.fill()

        assert "disk is full" in reply(project, "r1", {"content": "Done."})
        assert "disk is full" in project.error("agent", "next")
        with pytest.raises(ConfigError, match="disk is full"):
            mailbox.post(AgentRequest("r2", "solver", [], {}), "scope", process)
        disk.free()
        assert not reply(project, "r1", {"content": "Done."})
        assert mailbox.reply_to("r1")["content"] == "Done."


def test_an_evaluation_that_fills_the_disk_names_it_and_goes_on_after(project, model, disk):
    options = {"env": os.environ | {"PREPING_HOME": str(disk.folder / "home")}}
    project.size(1, 1).set(model={"retry_seconds": 120}).cli("build", **options)
    (project.folder / "tasks.jsonl").write_text(json.dumps({"instruction": f"Look up {topic(0)}."}))
    command, trap = ("eval", "toy", "--tasks", "tasks.jsonl"), Trap("solver").set(model)

    with project.start(*command, **options) as evaluation:
        with trap:
            disk.fill()
        stderr = evaluation.communicate()[1]

    assert (evaluation.returncode, "Traceback" in stderr) == (1, False), stderr
    assert "Cannot keep attempts" in stderr
    assert "No space left" in stderr
    disk.free()
    assert project.json(*command, **options)["arms"]["playbook"]["passed"] == 1


async def test_no_room_for_a_copy_of_the_fixture_stops_the_run_and_costs_no_task(project, disk, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(disk.folder))
    disk.fill()
    run = (await project.size(1, 1).build()).run
    disk.free()

    assert f"the disk under {disk.folder} is full" in run.reason
    assert (await project.build(resume=True)).fates == {"solved": 1}


async def test_a_restore_that_runs_out_of_room_leaves_a_store_that_says_so(project, large_backup):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    error = project.error("restore", large_backup, preexec_fn=limited)

    assert "is full, or a quota is reached" in error
    assert "Make room, and run it again" in error
    assert "only half restored" in project.error("playbooks")
    async with open_storage(ProcessSettings(), to_restore=True) as storage:
        with pytest.raises(RefusedError, match="part of another backup"):
            await backup.restore(storage, FORMAT_1 / "backup.gz")
    project.cli("restore", large_backup)
    assert project.cli("show", "toy").stdout == (FORMAT_1 / "playbook.md").read_text()


async def test_a_killed_restore_shows_nothing_to_a_service_that_is_up(project, tmp_path, large_backup):
    with daemons.redis(tmp_path) as redis:
        async with open_storage(settings := ProcessSettings(redis=redis.address)) as storage:
            env = os.environ | {"PREPING_REDIS": redis.address}
            with client_of(redis) as client, project.start("restore", large_backup, env=env) as restore:
                eventually(lambda: client.hlen("preping:records/other"), pause=0.001)
                restore.kill()
            assert restore.returncode == -signal.SIGKILL

            assert not {layout.HEADS, layout.RUNS, layout.ACTIVE} & set(await storage.buckets())
            with pytest.raises(UnavailableError, match="half restored"):
                await open_storage(settings).__aenter__()
            await storage.commit({}, {(layout.HEADS, "made-since"): b""})
            with pytest.raises(RefusedError, match="never overwrites"):
                await backup.restore(storage, large_backup)


@pytest.fixture
def store_file(project):
    project.home.mkdir()
    return shutil.copy(FORMAT_1 / "store.sqlite", project.home / "store.sqlite")


def damaged(data, page):
    return data[: page * 4096] + b"\xa5" * 4096 + data[(page + 1) * 4096 :]


async def test_damage_to_any_page_or_a_lost_end_is_found(store_file):
    whole = store_file.read_bytes()
    for data in (*(damaged(whole, page) for page in range(len(whole) // 4096)), whole[:-4096]):
        store_file.write_bytes(data)
        with pytest.raises(DamagedStoreError, match=f"{store_file} is damaged"):
            await open_storage(ProcessSettings()).__aenter__()


def test_commands_say_in_a_line_that_the_store_is_damaged_and_the_advice_works(project, store_file):
    store_file.write_bytes(damaged(store_file.read_bytes(), 3))

    for command in ("show toy", "build", "backup out.gz"):
        (line,) = project.cli(*command.split(), status=1).stderr.splitlines()
        assert "is damaged. Move store.sqlite*" in line
    for file in project.home.glob("store.sqlite*"):
        file.rename(project.folder / file.name)
    project.cli("restore", FORMAT_1 / "backup.gz")


async def test_damage_that_is_met_later_is_named_too(store_file):
    with closing(sqlite3.connect(store_file)) as database, database:
        database.execute("UPDATE cells SET value = x'a5a5' WHERE bucket = 'playbook/toy'")

    async with open_store(ProcessSettings()) as store:
        with pytest.raises(DamagedStoreError, match="a stored Playbook cannot be read"):
            await store.playbook("toy")
        with closing(sqlite3.connect(store_file)) as database:
            database.executescript("DELETE FROM cells WHERE bucket = 'totals'; PRAGMA wal_checkpoint(TRUNCATE)")
        with store_file.open("r+b") as file:
            file.seek(4096)
            file.write(b"\xa5" * 8192)
        with pytest.raises(DamagedStoreError, match=f"{store_file} is damaged"):
            await store.run("toy")
