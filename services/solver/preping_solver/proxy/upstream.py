"""The server behind the proxy. It does real work, so nothing here runs a fixture or a hook."""

import asyncio
import os
import shutil
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import httpx2
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound

from preping import v1
from preping.config import secrets
from preping.config.environment import EPISODE, WORKDIR, McpServer, ToolSource
from preping.config.file import Config
from preping.errors import ConfigError
from preping.text import mapping, shorten
from preping.tools import digest
from preping_solver.environments import descendants, logins, sources
from preping_solver.environments.editors.proxy_entry import proxy_arguments
from preping_solver.environments.mcp_server import tool_from
from preping_solver.environments.workspace import fill_in
from preping_solver.masking import Mask
from preping_solver.proxy.peers import Message, Peer, Pipes, Transport

_CONNECT_SECONDS = 30
_EXIT_SECONDS = 1
_NAME_ONE = "Name the real server with `--url URL` or `-- COMMAND`."


@dataclass(frozen=True)
class Upstream:
    # Its `${NAME}` references are resolved only when it is opened.
    server: McpServer

    @classmethod
    def built_on(cls, config: Config) -> Self:
        environment, found = config.environment, list(sources.sources_of(config).values())
        is_staged = environment.uses_scratch or environment.reset or environment.observe
        if is_staged or any(mark in each.model_dump_json() for each in found for mark in ("{scratch}", EPISODE)):
            raise ConfigError(f"{config.name} has a fixture or a hook, which the proxy never runs. {_NAME_ONE}")
        if len(found) > 1 or not (server := sources.mcp_server_of(found[0], config.config_dir)):
            raise ConfigError(f"{config.name} was not built on one MCP server. {_NAME_ONE}")
        if proxy_arguments(server.command) is not None:
            raise ConfigError(f"The server of {config.name} is now this proxy itself. {_NAME_ONE}")
        values = fill_in(server.model_dump(), config.config_dir)
        folder = str(config.config_dir / Path(values["cwd"]).expanduser()) if server.command else ""
        return cls(McpServer.model_validate(values | {"cwd": folder}))

    @cached_property
    def mask(self) -> Mask:
        inherited = {name: value for name, value in os.environ.items() if "${" not in value}
        own = self.server.model_copy(update={"env": inherited | self.server.env})
        return Mask(sources={"": ToolSource.model_construct(mcp=own)})

    def fingerprints(self, listed: Mapping[str, Any]) -> set[str]:
        """As a build would have taken them. It saw a scratch folder wherever this server is given a real one."""
        tool, prints = tool_from(listed), set()
        for folder in ("", *self._folders):
            texts = [
                each.replace(folder, WORKDIR) if folder else each for each in (tool.description, tool.parameters_json)
            ]
            for description, schema in (texts, (self.mask.hide_all(texts[0]), self.mask.hide(texts[1]))):
                prints.add(
                    digest(
                        v1.Tool(description=description, parameters_json=schema, read_only=tool.read_only)
                    ).fingerprint
                )
        return prints

    def open(self) -> AbstractAsyncContextManager[Peer]:
        return self._remote() if self.server.url else self._process()

    @cached_property
    def _folders(self) -> list[str]:
        parts = [*(each.rpartition("=")[2] for each in self.server.command[1:]), *self.server.env.values()]
        paths = [Path(self.server.cwd, part).resolve() for part in (*parts, ".")] if self.server.command else []
        return list({str(path) for path in paths if os.path.isdir(path)})  # noqa: PTH112  (it never raises)

    @asynccontextmanager
    async def _process(self) -> AsyncIterator[Peer]:
        command, *arguments = map(secrets.resolve, self.server.command)
        # An editor gives the proxy the variables that it would have given the server. Ours stay with us.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PREPING_")}
        async with descendants.ended_afterwards() as family:
            process = await asyncio.create_subprocess_exec(
                command if os.sep in command else shutil.which(command) or command,  # On Windows, npx is npx.cmd.
                *arguments,
                env=variables | _resolved(self.server.env) | family.mark,
                cwd=self.server.cwd or None,
                stdin=PIPE,
                stdout=PIPE,
                limit=sys.maxsize,
            )
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                yield Pipes(process.stdout, process.stdin)
            finally:
                family.count()
                process.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _EXIT_SECONDS)

    @asynccontextmanager
    async def _remote(self) -> AsyncIterator[Peer]:
        url, refusals = secrets.resolve(self.server.url), dict[Any, str]()
        http = httpx2.AsyncClient(
            headers=_resolved(self.server.headers),
            auth=await logins.auth_for(self.server, url),
            # How long a call may take is for the client to say.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            event_hooks={"request": [logins.note_token], "response": [partial(self._note_refusal, refusals)]},
        )
        if self.server.sse or url.endswith("/sse"):
            async with sse_client(url, httpx_client_factory=lambda *_, **__: http) as streams:
                yield Transport(streams)
        else:
            options: dict[str, Any] = {"max_sse_event_size": None, "keep_open_on_network_error": True}
            async with http, streamable_http_client(url, http_client=http, **options) as streams:
                yield Transport(streams, refusals)

    async def _note_refusal(self, refusals: dict[Any, str], response: httpx2.Response) -> None:
        if response.request.method != "POST" or not (response.is_error or refusals):
            return
        refusals.pop(request_id := Message.read(response.request.content).id, None)  # A refreshed login tries again.
        if response.is_error and request_id is not None and "jsonrpc" not in Message.read(await response.aread()).body:
            said = shorten(self.mask.hide_all(response.text[:2000]), 300)
            refusals[request_id] = f"The MCP server answered HTTP {response.status_code}. {said}".strip()


def routing_headers(request: Message, version: str, schema: Any) -> dict[str, str]:
    """What a client would have sent over HTTP. `version` is the handshake's, and `schema` the called tool's."""
    if not isinstance(stamped := request.meta.get(types.PROTOCOL_VERSION_META_KEY), str):
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: version} if version else {}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: stamped, inbound.MCP_METHOD_HEADER: request.method}
    if isinstance(name := request.params.get(inbound.NAME_BEARING_METHODS.get(request.method, "")), str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    mirrored = inbound.x_mcp_header_map(schema) if request.method == "tools/call" else {}
    return headers | inbound.mcp_param_headers(mirrored, mapping(request.params.get("arguments")))


def _resolved(values: Mapping[str, str]) -> dict[str, str]:
    return {name: secrets.resolve(value) for name, value in values.items()}
