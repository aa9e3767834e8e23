"""The official clients see the same from the reference server with and without the proxy, lessons apart."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import MCPError, types

from tests.support.processes import free_port, serving
from tests.support.programs import program
from tests.support.proxied import HEADING, TOKEN, http_proxy, over_http, over_stdio, proxy_command

ECHO = "`echo` puts a label before the message."
SUM = "`get-sum` refuses a string where it expected a number."
GENERAL = "Nothing here is kept."
SCRIPT = {
    "calls": [
        ["echo", {"message": "h\u00e9llo \U0001f600 " * 20_000}],
        ["get-structured-content", {"location": "Chicago"}],
        ["get-tiny-image", {}],
        ["get-annotated-message", {"messageType": "success", "includeImage": True}],
        ["get-resource-links", {"count": 2}],
        ["trigger-long-running-operation", {"duration": 0.6, "steps": 3}],
        ["trigger-elicitation-request", {}],
        ["trigger-sampling-request", {"prompt": "Say something."}],
        ["get-sum", {"a": "one", "b": 2}],
        ["no-such-tool", {}],
    ],
    "prompts": [["args-prompt", {"city": "Oslo"}], ["no-such-prompt", {}]],
    "resource": "demo://resource/static/document/architecture.md",
}


@pytest.fixture(scope="module")
def node_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    packages = ["@modelcontextprotocol/server-everything@2026.8.31", "@modelcontextprotocol/client@2.6.0"]
    subprocess.run(
        [program("npm"), "install", "--silent", "--ignore-scripts", "--prefix", folder, *packages], check=True
    )
    shutil.copy(Path(__file__).with_name("everything.mjs"), folder)
    return folder


def plain(value):
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def python_client(target, folder):
    seen = {"asked": [], "progress": [], "results": []}

    async def elicit(context, params):
        seen["asked"].append(plain(params))
        return types.ElicitResult(action="accept", content={"name": "Ada"})

    async def sample(context, params):
        seen["asked"].append(plain(params))
        return types.CreateMessageResult(role="assistant", model="none", content=types.TextContent(text="Sampled."))

    async def progress(*step):
        seen["progress"].append(step)

    async def note(request):
        try:
            seen["results"].append(plain(await request))
        except MCPError as error:
            seen["results"].append(plain(error.error))

    options = {"elicitation_callback": elicit, "sampling_callback": sample}
    opening = over_http(target, **options) if isinstance(target, str) else over_stdio(target, folder, **options)
    async with opening as client:
        seen |= {
            "instructions": client.instructions,
            "server": [plain(client.server_info), plain(client.server_capabilities)],
        }
        for name, arguments in SCRIPT["calls"]:
            await note(client.call_tool(name, arguments, progress_callback=progress))
        seen["tools"] = plain(await client.list_tools())["tools"]
        for name, arguments in SCRIPT["prompts"]:
            await note(client.get_prompt(name, arguments))
        for listing in (client.list_prompts, client.list_resources, client.list_resource_templates):
            await note(listing())
        for uri in (SCRIPT["resource"], "demo://missing"):
            await note(client.read_resource(uri))
    return seen


async def typescript_client(target, folder):
    command = [program("node"), folder / "everything.mjs", *([target, TOKEN] if isinstance(target, str) else target)]
    # The environment has no room for the long message.
    script = SCRIPT | {"calls": [["echo", {"message": "h\u00e9llo"}], *SCRIPT["calls"][1:]]}
    env = os.environ | {"SCRIPT": json.dumps(script)}
    return json.loads(await asyncio.to_thread(subprocess.check_output, command, env=env))


@contextmanager
def behind_proxy(server, client_side, server_side):
    """Yields the proxy's command or URL."""

    @contextmanager
    def upstream():
        if server_side == "stdio":
            yield ["--", *server]
            return
        port = free_port()
        with serving(
            [*server, "streamableHttp"], port, env=os.environ | {"PORT": str(port)}, stdout=subprocess.DEVNULL
        ):
            yield ["--url", f"http://127.0.0.1:{port}/mcp"]

    with upstream() as arguments:
        if client_side == "stdio":
            yield proxy_command(*arguments)
        else:
            with http_proxy(*arguments) as url:
                yield url


def take_lessons(seen):
    """Removes them, and returns them by their place."""
    lessons, mark = {}, f"\n\n{HEADING}\n- "
    seen["instructions"], _, lessons["instructions"] = seen["instructions"].partition(mark)
    for tool in seen["tools"]:
        tool["description"], _, lessons[tool["name"]] = tool["description"].partition(mark)
    for place, result in enumerate(seen["results"]):
        if result.get("content", [{}])[-1].get("text", "").startswith(HEADING):
            lessons[f"after {SCRIPT['calls'][place][0]}"] = result["content"].pop()["text"].partition("- ")[2]
    return {place: text for place, text in lessons.items() if text}


@pytest.mark.parametrize(("client_side", "server_side"), [("stdio", "stdio"), ("http", "stdio"), ("stdio", "http")])
async def test_both_official_clients_see_the_same_but_for_the_lessons(project, node_folder, client_side, server_side):
    rules = [{"id": "1", "section": "pitfalls", "content": GENERAL}]
    (project.folder / "rules.json").write_text(json.dumps({"bullets": rules}))
    project.cli("import", "toy", "rules.json")
    project.cli("bullet", "add", "toy", ECHO, "--tool", "echo")
    project.cli("bullet", "add", "toy", SUM, "--tool", "get-sum")
    server = [program("node"), str(node_folder / "node_modules/.bin/mcp-server-everything")]

    with behind_proxy(server, client_side, server_side) as proxy:
        for client in (python_client, typescript_client):
            direct, through = await client(server, node_folder), await client(proxy, node_folder)

            assert take_lessons(through) == {
                "instructions": GENERAL,
                "echo": ECHO,
                "get-sum": SUM,
                "after get-sum": SUM,
            }
            # A client drops a last step of progress that comes together with the result.
            assert through.pop("progress")[:2] == (steps := direct.pop("progress")[:2])
            assert through == direct
            assert (len(direct["asked"]), len(steps)) == (2, 2)
