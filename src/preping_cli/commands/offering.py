"""mcp."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from preping import v1
from preping.config.process import from_environment
from preping.errors import PrepingError
from preping_cli.embedded import open_store

_INSTRUCTIONS = (
    "Playbooks hold rules and recipes for other tool servers that their documentation leaves out. "
    "Before you use a server's tools for a task, call get_playbook with that task."
)


async def offer() -> None:
    server = MCPServer("preping", instructions=_INSTRUCTIONS, log_level="CRITICAL")
    reads = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)

    async with open_store(from_environment()) as store:

        @reads
        async def list_playbooks() -> str:
            """List the tool servers that have a playbook."""
            with _as_tool_error():
                heads = (await store.playbooks.ListPlaybooks(v1.ListPlaybooksRequest())).playbooks
            return "\n".join(f"{head.name}: {head.bullets} bullets" for head in heads if head.live) or "There are none."

        @reads
        async def get_playbook(name: str, task: str = "", max_tokens: int = 0) -> str:
            """Read a tool server's playbook. Give your task to get only the part that bears on it."""
            with _as_tool_error():
                request = v1.GetPlaybookRequest(name=name, query=task, max_tokens=max_tokens, view=v1.VIEW_RENDERED)
                return (await store.playbooks.GetPlaybook(request)).text

        @server.resource("preping://playbooks/{name}", mime_type="text/markdown")
        async def playbook(name: str) -> str:
            """A tool server's whole playbook."""
            return str(await get_playbook(name))

        await server.run_stdio_async()


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except (PrepingError, ValueError) as error:
        raise ToolError(str(error)) from None
