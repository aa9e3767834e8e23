"""Tool servers. A kind of environment is a way to open a Connection; every rule of practice sits above it."""

from dataclasses import dataclass
from typing import Any, Protocol

from preping import v1


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False


class Connection(Protocol):
    async def list_tools(self) -> list[v1.Tool]: ...

    async def call(self, tool: str, arguments: dict[str, Any]) -> Result:
        """A tool's own error is a failed Result. A server that dies or hangs raises TaskError."""
