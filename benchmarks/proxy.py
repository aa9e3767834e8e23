"""What the proxy adds to a call, beside the direct call in the same run.

python -m benchmarks.proxy
"""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from benchmarks.serving import percentiles
from benchmarks.workload import prose
from tests.support.processes import free_port, serving
from tests.support.project import PREPING, TOY
from tests.support.proxied import http_proxy, over_http, over_stdio, proxy_command

CALLS, RULES = 1000, 60


async def compare(title: str, direct: Any, proxied: Any, key: str) -> None:
    """In turn, so that a busy moment costs both the same."""
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(CALLS):
        for client, own in zip((direct, proxied), seconds, strict=True):
            started = time.perf_counter()
            await client.call_tool("lookup", {"key": key})
            own.append(time.perf_counter() - started)
    added = 1000 * (statistics.median(seconds[1]) - statistics.median(seconds[0]))
    print(f"{title}: direct {percentiles(seconds[0])}; proxied {percentiles(seconds[1])}; {added:.2f} ms added")


async def measure(folder: Path) -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    async with AsyncExitStack() as stack:
        stack.enter_context(serving([*TOY, "--port", port], port))
        local = await stack.enter_async_context(over_stdio(TOY, folder))
        remote = await stack.enter_async_context(over_http(url))
        pairs = {
            "stdio to stdio": (local, over_stdio(proxy_command("--", *TOY), folder)),
            "stdio to HTTP": (remote, over_stdio(proxy_command("--url", url), folder)),
            "HTTP to HTTP": (remote, over_http(stack.enter_context(http_proxy("--url", url)))),
        }
        for title, (direct, opening) in pairs.items():
            async with opening as proxied:
                await proxied.list_tools()
                await compare(title, direct, proxied, "item")
                await compare(f"{title}, failing", direct, proxied, "ghost")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["PREPING_HOME"] = name
        tools = ("lookup", "contents", "save")
        bullets = [
            {"id": str(place), "section": "pitfalls", "content": prose(str(place), 300), "tools": [tools[place % 3]]}
            for place in range(RULES)
        ]
        (file := Path(name, "rules.json")).write_text(json.dumps({"name": "toy", "version": 1, "bullets": bullets}))
        subprocess.run([*PREPING, "import", "toy", file], check=True, stdout=subprocess.DEVNULL)
        asyncio.run(measure(Path(name)))


if __name__ == "__main__":
    main()
