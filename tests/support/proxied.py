"""The real `preping proxy`, and clients for it."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.project import PREPING

TOKEN = "proxy-token"
HEADING = "Learned from use:"


def proxy_command(*arguments, name="toy"):
    return [*PREPING, "proxy", name, *map(str, arguments)]


@asynccontextmanager
async def over_stdio(command, folder, env=None, **options):
    """What the command prints is in `folder / "stderr"`."""
    process = StdioServerParameters(command=command[0], args=command[1:], env=env or dict(os.environ), cwd=folder)
    with (folder / "stderr").open("a") as stderr:
        async with Client(stdio_client(process, stderr), **options) as client:
            yield client


@asynccontextmanager
async def over_http(url, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


@contextmanager
def http_proxy(*arguments, name="toy", cwd=None):
    """Yields its URL."""
    command = proxy_command("--http", "127.0.0.1:0", "--json", *arguments, name=name)
    env = os.environ | {"PREPING_PROXY_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, cwd=cwd) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


async def descriptions(client):
    return {tool.name: tool.description for tool in (await client.list_tools()).tools}


def texts(result):
    return [block.text for block in result.content]
