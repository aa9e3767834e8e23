"""The seam under the memory store: bytes in named buckets, with compare-and-set and watch."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from preping_memory_store.storage.watchers import Cell, Change

Cells = Mapping[Cell, bytes | None]
"""None stands for an absent value."""


class Storage(Protocol):
    refused_at: float
    """When this process last had a write refused for want of room, by `time.monotonic`."""

    async def read(self, cell: Cell) -> bytes | None: ...

    async def read_many(self, cells: Sequence[Cell]) -> list[bytes | None]: ...

    async def read_bucket(self, bucket: str) -> dict[str, bytes]: ...

    async def keys(self, bucket: str) -> list[str]: ...

    async def buckets(self) -> list[str]: ...

    async def commit(self, expected: Cells, writes: Cells) -> bool:
        """Makes all the writes if every expectation holds, and otherwise none. Expecting None is put-if-absent."""

    async def share_used(self) -> float | None:
        """Of the room that it may take. None if no limit is known."""

    async def require_room(self) -> None:
        """Raises what a write would."""

    def watch(self, cell: Cell) -> AbstractContextManager[Change]:
        """Signals after any process writes the cell. It may also signal for nothing."""
