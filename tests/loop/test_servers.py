"""Servers of other ages and makes, and ones that misbehave."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest

from preping.config.file import load
from preping.errors import ConfigError, TaskError
from preping_solver.masking import clip_hidden
from preping_solver.session import open_session
from tests.support import scripted_model as scripted
from tests.support.processes import eventually, free_port, serving
from tests.support.programs import program
from tests.support.project import TOY

SERVER = """
import sys
try:
    from mcp.server import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import FastMCP as Server

server = Server("sdk")

@server.tool()
def lookup(key: str) -> str:
    return f"{key} is present"

server.run(*sys.argv[1:2], **({"port": int(sys.argv[2])} if sys.argv[2:] else {}))
"""


def run(*command):
    subprocess.run(command, check=True)


@pytest.fixture
def script(project):
    (path := project.folder / "server.py").write_text(SERVER)
    return str(path)


@pytest.mark.parametrize("version", ["1.6.0", "current"])
async def test_a_server_on_the_python_sdk_builds(project, script, version):
    python = sys.executable
    if version != "current":
        uv, python = os.environ.get("UV") or program("uv"), project.folder / "old/bin/python"
        run(uv, "venv", "-q", "--python", sys.executable, project.folder / "old")
        run(uv, "pip", "install", "-q", "--python", python, f"mcp=={version}", "pydantic<2.12")

    built = await project.set(environment={"mcp": {"command": [str(python), script]}}).size(1, 2).build()

    assert (built.fates, len(built.bullets)) == ({"solved": 2}, 2)


async def test_a_server_on_the_typescript_sdk_builds(project, model):
    package = "@modelcontextprotocol/server-memory"
    run(program("npm"), "install", "--silent", "--prefix", project.folder, f"{package}@2026.8.31")
    command = [program("node"), str(project.folder / "node_modules" / package / "dist/index.js")]
    model.script["solver"] = lambda request: "Done." if request.results else scripted.calls(("read_graph", {}))
    model.script["validator"] = scripted.verdict("entities")

    built = await project.set(environment={"mcp": {"command": command}}).size(1, 1).build()

    assert (built.fates, len(built.bullets)) == ({"solved": 1}, 1)


async def test_a_url_that_turns_out_to_speak_sse_builds(project, script):
    port = free_port()
    project.set(environment={"fixture": None, "mcp": {"command": None, "url": f"http://127.0.0.1:{port}/sse"}})
    with serving([sys.executable, script, "sse", port], port, stderr=subprocess.DEVNULL):
        assert (await project.size(1, 2).build()).fates == {"solved": 2}


async def test_no_process_that_a_server_started_outlives_its_episode(project):
    project.serve_module("""
        import subprocess

        def start():
            ways = [{}, {"env": {}}, {"start_new_session": True}]
            return [subprocess.Popen(["/bin/sleep", "300"], stdout=subprocess.DEVNULL, **way).pid for way in ways]
    """)
    async with open_session(load(project.file)) as session:
        children = list(map(psutil.Process, json.loads((await session.call("start", "{}")).result)))

    assert all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children)


@pytest.mark.parametrize("levels", [40, 100, 400])
async def test_a_schema_that_is_nested_too_deep_costs_only_its_tool(project, levels):
    schema = {"type": "string"}
    for _ in range(levels):
        schema = {"type": "object", "properties": {"in": schema}}
    project.add_tools([{"name": "deep", "inputSchema": schema}])

    async with open_session(load(project.file)) as session:
        (withheld,) = session.toolset.withheld

    assert (withheld.name, len(session.toolset.tools)) == ("deep", 3)
    assert "nested deeper" in withheld.reason


@pytest.mark.parametrize(
    "fault",
    [
        {"properties": []},
        {"properties": {"x": "string"}},
        {"required": True},
        {"anyOf": True},
        {"$defs": [], "enum": 1},
    ],
)
async def test_a_schema_of_the_wrong_shape_breaks_no_tool(project, fault):
    project.add_tools([{"name": "odd", "description": 7, "inputSchema": {"type": "object", **fault}}])

    built = await project.size(1, 1).build()

    assert (built.fates, len(built.run.tools)) == ({"solved": 1}, 4)


def test_only_what_is_kept_of_a_huge_result_is_masked_and_no_cut_shows_half_a_secret():
    secret, read = "s3cr3t" * 20, []

    def hide(text):
        read.append(len(text))
        return text.replace(secret, "<>")

    kept = clip_hidden(f"start {secret * 400_000} end", 10_000, hide)

    assert sum(read) < 100_000
    assert not set("3c") & set(kept.partition("[…")[0] + kept.partition("…]")[2])


@pytest.mark.parametrize(
    ("entry", "named"),
    [({"headers": {"Authorization": "Bearer wrong"}}, "HTTP 401. Check `headers`"), ({}, "a token in `headers`")],
)
async def test_the_entry_that_fails_is_named_with_the_way_to_leave_it_out(project, entry, named):
    port = free_port()
    servers = {"remote": {"url": f"http://127.0.0.1:{port}/mcp", **entry}, "local": {"command": TOY}}
    (project.folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    project.set(environment={"mcp": None, "mcp_servers": "mcp.json"})

    with serving([*TOY, "--port", port, "--token", "right"], port), pytest.raises((TaskError, ConfigError)) as failure:
        async with open_session(load(project.file)):
            pass

    assert f"{named} of the server 'remote' in mcp.json" in str(failure.value)
    assert "environment.only to [local]" in str(failure.value)


async def test_an_episode_that_is_cancelled_while_its_server_stops_ends_and_leaves_no_process(project):
    note = project.folder / "stopping"
    project.serve_module(f"""
        import atexit, os, pathlib, time
        atexit.register(lambda: (pathlib.Path({str(note)!r}).write_text(str(os.getpid())), time.sleep(60)))
        def ping(): return "pong"
    """)

    async def episode():
        async with open_session(load(project.file)):
            pass

    task = asyncio.create_task(episode())
    server = int(await asyncio.to_thread(eventually, lambda: note.exists() and note.read_text()))
    task.cancel()

    assert (await asyncio.wait([task], timeout=30))[0]
    await asyncio.to_thread(eventually, lambda: not psutil.pid_exists(server))
