"""Several servers as one, so that a task can cross them."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Any

from preping import v1
from preping_solver.environments import Connection, Result


class Combined:
    def __init__(self, servers: Mapping[str, Connection]) -> None:
        self._servers = servers
        self._routes: dict[str, tuple[Connection, str]] = {}

    async def list_tools(self) -> list[v1.Tool]:
        """A tool keeps its name, unless another server has it too. Then each is `server.tool`."""
        listings = await asyncio.gather(*(connection.list_tools() for connection in self._servers.values()))
        uses = Counter(tool.name for listing in listings for tool in listing)
        for (server, connection), listing in zip(self._servers.items(), listings, strict=True):
            for tool in listing:
                name = f"{server}.{tool.name}" if uses[tool.name] > 1 else tool.name
                self._routes[name], tool.name = (connection, tool.name), name
        return [tool for listing in listings for tool in listing]

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        connection, own_name = self._routes[tool]
        return await connection.call(own_name, arguments)
