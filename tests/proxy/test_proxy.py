"""`preping proxy`, as a real process between real clients and servers."""

import asyncio
import json
import os
import signal
import sys
import textwrap

import httpx2
import psutil
import pytest
from filelock import FileLock
from mcp import MCPError, types

from preping.config.environment import McpServer
from preping_solver.environments.editors.proxy_entry import EditorName, unwrapped
from tests.support import scripted_model as scripted
from tests.support.processes import eventually, free_port, serving
from tests.support.project import TOY
from tests.support.proxied import HEADING, TOKEN, descriptions, http_proxy, over_http, over_stdio, proxy_command, texts
from tests.support.scripted_model import add, call
from tests.support.studied import first_round, is_wording

ENTRY = "`lookup` says no entry for a key that is archived."
SAVE = "`save` overwrites."
MODERN = """
import os, pathlib, sys
from typing import Annotated
import anyio
from mcp.server.mcpserver import MCPServer
from pydantic import Field

server = MCPServer("modern", instructions="Be brief.", subscriptions=False if "deaf" in sys.argv else None)

@server.tool()
def lookup(key: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Key"})]) -> str:
    "Read an entry."
    return f"{key} {os.getpid()} {os.environ.get('THEIRS')} {os.environ.get('PREPING_TOKEN')}"

@server.tool()
async def wait() -> str:
    pathlib.Path("waiting").touch()
    try:
        await anyio.sleep(600)
    finally:
        pathlib.Path("cancelled").touch()

server.run("streamable-http", port=int(sys.argv[1])) if sys.argv[-1].isdigit() else server.run()
"""


@pytest.fixture
async def built(project):
    """Its playbook knows the toy server's tools."""
    await project.size(1, 1).build()
    project.cli("bullet", "add", "toy", ENTRY, "--tool", "lookup")
    return project


@pytest.fixture
def modern(project):
    (project.folder / "modern.py").write_text(textwrap.dedent(MODERN))
    (project.folder / "rules.json").write_text(
        json.dumps({"bullets": [{"id": "1", "section": "apis", "content": "Go."}]})
    )
    project.cli("import", "toy", "rules.json")
    return [sys.executable, str(project.folder / "modern.py")]


def in_thread(function, *arguments, **options):
    return asyncio.to_thread(function, *arguments, **options)


def warnings(project):
    return (project.folder / "stderr").read_text()


async def test_lessons_follow_the_live_version_and_a_failure_gains_its_rule(built):
    changed = asyncio.Event()

    async def hear(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    async with over_stdio(proxy_command("--", *TOY), built.folder, message_handler=hear) as client:
        assert client.server_capabilities.tools.list_changed
        assert "in lower case" in client.instructions
        assert await descriptions(client) == {
            "lookup": f"Read an entry.\n\n{HEADING}\n- {ENTRY}",
            "contents": "List the files here.",
            "save": "Write a file.",
        }
        assert texts(await client.call_tool("lookup", {"key": "a"})) == ["a is present"]
        assert texts(await client.call_tool("lookup", {"key": "ghost"})) == ["no entry ghost", f"{HEADING}\n- {ENTRY}"]

        await in_thread(built.cli, "bullet", "add", "toy", SAVE, "--tool", "save")
        await changed.wait()
        assert (await descriptions(client))["save"].endswith(SAVE)


@pytest.mark.parametrize("flavour", ["stdio", "deaf", "http"])
async def test_a_client_and_a_server_of_the_stateless_protocol(project, modern, flavour):
    port = free_port()
    target = ["--url", f"http://127.0.0.1:{port}/mcp"] if flavour == "http" else ["--", *modern, flavour]
    with serving([*modern, port] if flavour == "http" else [*TOY, "--port", port], port, cwd=project.folder):
        async with over_stdio(proxy_command(*target), project.folder) as client:
            assert client.protocol_version == "2026-07-28"
            assert client.instructions == f"Be brief.\n\n{HEADING}\n- Go."
            async with client.listen(tools_list_changed=True) as changes:
                await client.list_tools()
                await in_thread(project.cli, "bullet", "add", "toy", ENTRY, "--tool", "lookup")
                await anext(aiter(changes))
            assert (await descriptions(client))["lookup"].endswith(ENTRY)
            assert texts(await client.call_tool("lookup", {"key": "\u00e5"}))[0].startswith("\u00e5 ")
            await cancel_a_call(client, project.folder)


async def cancel_a_call(client, folder):
    waiting = asyncio.create_task(client.call_tool("wait", {}))
    await in_thread(eventually, (folder / "waiting").exists)
    waiting.cancel()
    await in_thread(eventually, (folder / "cancelled").exists)


async def test_on_http_each_client_has_its_own_server_which_ends_with_it(project, modern, monkeypatch):
    monkeypatch.setenv("THEIRS", "given")
    monkeypatch.setenv("PREPING_TOKEN", "ours")
    with http_proxy("--", *modern, cwd=project.folder) as url:
        async with over_http(url) as one, over_http(url) as other:
            answers = [texts(await each.call_tool("lookup", {"key": "a"}))[0].split() for each in (one, other, one)]
            await cancel_a_call(one, project.folder)
        first, second, again = (int(answer[1]) for answer in answers)

        assert first == again != second
        assert answers[0][2:] == ["given", "None"]
        await in_thread(eventually, lambda: not (psutil.pid_exists(first) or psutil.pid_exists(second)))


def test_a_key_that_is_not_the_certificates_is_refused_at_the_start(project, certificates):
    authority, _, key = map(str, certificates)
    env = os.environ | {"PREPING_PROXY_TOKEN": TOKEN, "PREPING_TLS_CERT": authority, "PREPING_TLS_KEY": key}

    error = project.error("proxy", "toy", "--http", "127.0.0.1:0", "--", *TOY, env=env)

    assert "cannot use PREPING_TLS_CERT and PREPING_TLS_KEY" in error


def test_on_http_it_needs_a_token_and_checks_host_and_origin(project):
    assert "PREPING_PROXY_TOKEN" in project.error("proxy", "toy", "--http", "127.0.0.1:0", "--", *TOY)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with http_proxy("--allow-host", "tools.example.com", "--", *TOY) as url:

        def status(method="initialize", **headers):
            usual = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": hello}
            return httpx2.post(url, json=body, headers=usual | headers, timeout=60).status_code

        assert status() == status(Host="tools.example.com") == status(Origin="http://localhost:3000") == 200
        assert status(Authorization="Bearer wrong") == status(Authorization="") == 401
        assert (status(Host="evil.example.com"), status(Origin="https://evil.example.com")) == (421, 403)
        assert status(**{"Mcp-Session-Id": "gone"}) == 404
        # Refused requests keep no session, or these would fill the limit.
        assert {status("tools/list") for _ in range(110)} == {400}
        assert status() == 200


@pytest.mark.parametrize("client_side", ["stdio", "http"])
async def test_a_server_that_dies_fails_the_call_which_is_not_repeated(project, client_side):
    server = ["--", *TOY, "--log", project.log]
    with http_proxy(*server) as url:
        opening = over_http(url) if client_side == "http" else over_stdio(proxy_command(*server), project.folder)
        async with opening as client:
            with pytest.raises(MCPError, match="behind the proxy is gone: it has exited"):
                await client.call_tool("lookup", {"key": "die"})
    assert len(project.calls) == 1


def test_a_command_that_cannot_start_is_named_in_the_answer(project):
    with project.start("proxy", "toy", "--", "no-such-program", stdin=-1) as proxy:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize"}), file=proxy.stdin, flush=True)
        assert "no-such-program" in json.loads(proxy.stdout.readline())["error"]["message"]
        assert proxy.wait() == 1


async def test_with_the_store_down_it_serves_its_last_copy_or_the_plain_tools(built, deployment):
    env = deployment.start("all").client_env | {"PREPING_HOME": str(built.folder / "elsewhere")}

    async def lookup(env):
        async with over_stdio(proxy_command("--", *TOY), built.folder, env) as client:
            assert texts(await client.call_tool("lookup", {"key": "a"})) == ["a is present"]
            return (await descriptions(client))["lookup"]

    assert ENTRY in await lookup(env)
    deployment["all"].kill()
    assert ENTRY in await lookup(env)
    assert "Serving the last copy of toy" in warnings(built)
    assert await lookup(os.environ | {"PREPING_HOME": str(built.file / "under-a-file")}) == "Read an entry."
    assert "Serving the plain tools" in warnings(built)

    async with over_stdio(
        proxy_command("--", *TOY), built.folder, env | {"PREPING_HOME": str(built.home / "new")}
    ) as client:
        assert (await descriptions(client))["lookup"] == "Read an entry."
        await in_thread(deployment["all"].start)
        while ENTRY not in (await descriptions(client))["lookup"]:  # noqa: ASYNC110
            await asyncio.sleep(0.2)


async def test_a_changed_tool_loses_its_lessons_but_another_folder_is_no_change(project):
    source = (
        "import os\ndef get_a(): pass\nget_a.__doc__ = 'Reads ' + os.getcwd()\ndef get_b(key): assert 0, 'no entry'\n"
    )
    await project.serve_module(source).size(1, 1).build()
    for tool in ("get_a", "get_b"):
        project.cli("bullet", "add", "toy", f"`{tool}` may have no entry.", "--tool", tool)
    project.serve_module(source.replace("(key)", "(key, more=1)"))

    async with over_stdio(proxy_command("--", *TOY, "--module", "tools.py"), project.folder) as client:
        assert {name: HEADING in text for name, text in (await descriptions(client)).items()} == {
            "get_a": True,
            "get_b": False,
        }
        assert texts(await client.call_tool("get_b", {"key": "a"})) == ["no entry"]
    assert "Left out the lessons for get_b" in warnings(project)


async def test_descriptions_stay_within_what_clients_take(project):
    rules = [f"Rule {number} says {chr(0x1F600) * 100}." for number in range(30)]
    bullets = [
        {"id": str(place), "section": "apis", "content": rule, "tools": ["lookup"]} for place, rule in enumerate(rules)
    ]
    (project.folder / "rules.json").write_text(json.dumps({"name": "toy", "version": 1, "bullets": bullets}))
    project.cli("import", "toy", "rules.json")
    project.cli("bullet", "add", "toy", ENTRY, "--tool", "lookup", "--pin")

    async def length(*flags, **options):
        async with over_stdio(proxy_command(*flags, "--", *TOY), project.folder, **options) as client:
            text = (await descriptions(client))["lookup"]
        first, *others = (line.removeprefix("- ") for line in text.splitlines()[3:])
        assert first == ENTRY
        assert set(others) <= set(rules)
        return len(text.encode("utf-16-le")) // 2

    assert 800 < await length() <= 1024
    assert 1800 < await length(client_info=types.Implementation(name="claude-code", version="2")) <= 2048
    assert await length("--max-description", 200) <= 200
    assert await length("--max-tokens", 100) <= 200
    assert "Not all lessons fit lookup" in warnings(project)


async def test_with_no_server_named_it_uses_the_one_built_on_but_never_a_fixture(project):
    project.size(1, 1).cli("build")
    assert "fixture or a hook" in project.error("proxy", "toy")
    assert "was not built here" in project.error("proxy", "other")

    project.set(environment={"fixture": None, "mcp": {"env": {"TOKEN": "${THEIRS}"}}})
    async with over_stdio(proxy_command(), project.folder / "seed", os.environ | {"THEIRS": "hunter22"}) as client:
        assert texts(await client.call_tool("lookup", {"key": "secret"})) == ["the token is hunter22"]
        assert texts(await client.call_tool("lookup", {"key": "cwd"})) == [f"working in {project.folder}"]


@pytest.mark.parametrize("editor", EditorName)
def test_each_printed_entry_is_read_back_as_the_real_server(project, editor, monkeypatch):
    files = {
        "claude": ".mcp.json",
        "codex": ".codex/config.toml",
        "opencode": "opencode.json",
        "zed": ".zed/settings.json",
    }
    file = project.folder / files.get(editor, f".{editor}/mcp.json")
    file.parent.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(project.folder / "user"))
    monkeypatch.setenv("THEIRS", "hunter22")
    port = free_port()
    remote = ["--url", f"http://127.0.0.1:{port}/mcp", "--header", "Authorization: Bearer ${THEIRS}"]

    with serving([*TOY, "--port", port, "--token", "hunter22"], port):
        entry = project.cli(
            "proxy", "toy", "--entry", editor, *(remote if editor in ("claude", "codex") else ["--", *TOY])
        ).stdout
        # With the proxy broken, only a build that unwraps the entry can list the tools.
        file.write_text(entry.replace('"-m"', '"--broken"'))
        listed = project.json("build", "--dry-run", "--mcp", file)

    assert '"-m"' in entry
    assert "hunter22" not in entry
    assert [tool["name"] for tool in listed["tools"]] == ["lookup", "contents"]


def test_a_build_through_a_proxy_that_it_cannot_unwrap_sees_no_lessons(built):
    with http_proxy("--", *TOY) as url:
        built.set(
            environment={
                "fixture": None,
                "mcp": {"command": None, "url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}},
            }
        )
        listed = built.json("build", "--dry-run")
    assert listed["tools"][0]["description"] == "Read an entry."
    assert HEADING not in listed["manual"]


def test_an_evaluation_can_deliver_the_lessons_through_the_proxy(built, model):
    built.cli("build")
    (built.folder / "tasks.jsonl").write_text(
        json.dumps({"instruction": f"Look up {scripted.topic(0)}.", "answer": "Done"})
    )
    model.requests.clear()

    result = built.json("eval", "toy", "--tasks", "tasks.jsonl", "--delivery", "proxy")

    first, *_, last = model.asked("solver")
    assert (result["delivery"], result["arms"]["playbook"]["passed"]) == ("proxy", 1)
    assert ENTRY not in json.dumps(first.body)
    assert ENTRY in json.dumps(last.body["tools"])
    assert ENTRY not in last.text


STOCK = """
def get_stock(sku, region="north"):
    assert sku == sku.upper(), "Unknown article " + sku
    return "7 left"
"""
UPPER = "`get_stock` answers Unknown article unless `sku` is in upper case."


async def test_a_failure_seen_only_through_the_proxy_becomes_a_checked_rule(project, model, deployment):
    trap, fix = [call("get_stock", ("fails",), sku="ab")], [call("get_stock", ("succeeds",), sku="AB")]

    def experiment(request):
        """It tries a lower-case value only when a lead shows one."""
        return first_round(trap + fix)(request) if "Unknown article" in request.user else {"experiments": []}

    model.script |= {
        "experimenter": experiment,
        "curator": lambda request: {
            "operations": [add(UPPER, request.tasks[0], tools=["get_stock"], check={"trap": trap, "fix": fix})]
            * is_wording(request)
        },
        "refuter": lambda request: scripted.refute(request, call("get_stock", sku="CD")),
    }
    project.serve_module(STOCK).size(1, 1).set(
        practice={"experiments": 1}, online={"leads": True, "lead_details": True}
    )
    assert not deployment.start("all").finish(deployment.begin()).bullets
    command = proxy_command("--", *TOY, "--module", "tools.py")
    env = deployment.client_env | {"SHOP_TOKEN": "hunter22"}

    async with over_stdio(command, project.folder, env) as client:
        await client.call_tool("get_stock", {"sku": "OK"})
        for _ in range(3):
            assert len((await client.call_tool("get_stock", {"sku": "x1", "region": "hunter22"})).content) == 1
    labels = {"environment": "toy", "tool": "get_stock", "version": "1"}
    eventually(lambda: deployment.metric("all", "preping_proxy_calls_total", **labels) == 4)
    assert deployment.metric("all", "preping_proxy_errors_total", **labels) == 3

    run = deployment.begin()
    eventually(lambda: deployment.call("Run", "GetRun", run=run).progress.run.version)
    assert "hunter22" not in json.dumps([request.body for request in model.requests])
    assert project.json("playbooks", env=env)["playbooks"][0]["held"] == [2]
    project.cli("promote", "toy", env=env)
    assert [(each["content"], each["evidence"]) for each in project.json("show", "toy", env=env)["bullets"]] == [
        (UPPER, "checked")
    ]
    async with over_stdio(command, project.folder, env) as client:
        assert UPPER in texts(await client.call_tool("get_stock", {"sku": "y2"}))[1]


ECHOING = """
import json, signal, sys, time
for line in sys.stdin:
    sys.stdout.write(json.loads(line)["params"]["reply"] + chr(10) if '"reply"' in line else line)
    sys.stdout.flush()
"""


def test_odd_messages_pass_as_they_came_and_none_is_lost_when_the_input_ends(project):
    results = [
        '{"content": [{"type": "text", "text": "cut \\ud83d"}], "n": 1.10000000000000000001}',
        "null",
        "[" * 300 + "]" * 300,
        json.dumps({"content": [{"type": "text", "text": "x" * 300_000}]}),
    ]
    replies = [f'{{"jsonrpc": "2.0", "id": {place}, "result": {each}}}' for place, each in enumerate(results)]
    requests = [
        json.dumps({"jsonrpc": "2.0", "id": place, "method": "tools/call", "params": {"name": "a", "reply": reply}})
        for place, reply in enumerate(replies)
    ]
    unread = ["{nope", '[{"jsonrpc": "2.0", "id": 9, "method": "ping"}]']
    (project.folder / "requests").write_text("\n".join([*unread, *requests]))

    with (project.folder / "requests").open() as lines:
        output = project.cli("proxy", "toy", "--", sys.executable, "-c", ECHOING, stdin=lines).stdout

    assert output.splitlines() == [*unread, *replies]


async def test_a_locked_store_holds_up_no_agent(built):
    with FileLock(built.home / "store.lock"):
        async with over_stdio(proxy_command("--", *TOY), built.folder) as client:
            assert texts(await client.call_tool("lookup", {"key": "a"})) == ["a is present"]
    assert "the store has not answered" in warnings(built)


async def test_a_remote_servers_refusal_names_its_status_and_the_next_call_works(project):
    with serving([*TOY, "--port", port := free_port()], port):
        async with over_stdio(proxy_command("--url", f"http://127.0.0.1:{port}/mcp"), project.folder) as client:
            with pytest.raises(MCPError, match="HTTP 503"):
                await client.call_tool("lookup", {"key": "outage"})
            assert texts(await client.call_tool("lookup", {"key": "a"})) == ["a is present"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_server_behind(project, ending):
    deaf = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    with project.start("proxy", "toy", "--", sys.executable, "-c", deaf, stdin=-1) as proxy:
        print("{}", file=proxy.stdin, flush=True)
        server = int(proxy.stdout.readline())
        proxy.send_signal(ending)
        assert proxy.wait() == 0
    assert not psutil.pid_exists(server)


async def test_a_printed_entry_keeps_its_options_and_writes_no_secret_down(project):
    env = {"TOKEN": "${THEIRS}", "API_KEY": "written-out", "COLOUR": "blue"}
    project.set(environment={"fixture": None, "mcp": {"env": env}})

    text = project.cli("proxy", "toy", "--config", project.file, "--entry", "cursor", "--max-description", 900).stdout

    entry = json.loads(text)["mcpServers"]["toy"]
    assert "written-out" not in text
    assert "--max-description=900" in entry["args"]
    assert entry["env"].items() >= {"THEIRS": "${env:THEIRS}", "API_KEY": "${env:API_KEY}", "COLOUR": "blue"}.items()
    async with over_stdio(
        [entry["command"], *entry["args"]], project.folder, os.environ | {"THEIRS": "hunter22"}
    ) as client:
        assert texts(await client.call_tool("lookup", {"key": "secret"})) == ["the token is hunter22"]


@pytest.mark.parametrize(
    ("command", "inside"),
    [
        ("uvx preping@latest proxy toy -- node s.js", {"command": ["node", "s.js"]}),
        ("preping proxy toy --url=https://example.com/${KEY}", {"url": "https://example.com/k"}),
        ("docker run example/preping proxy toy -- node s.js", None),
        ("preping proxy toy", None),
    ],
)
def test_which_entries_are_unwrapped(command, inside):
    server = McpServer(command=command, env={"KEY": "k"})
    assert unwrapped(server).model_dump(include=set(inside)) == inside if inside else unwrapped(server) == server
