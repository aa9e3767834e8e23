"""Who is waiting for which cell to change."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Cell = tuple[str, str]
"""A bucket and a key in it."""


class Change(asyncio.Event):
    async def next(self) -> None:
        await self.wait()
        self.clear()


class Watchers:
    def __init__(self) -> None:
        self._changes: dict[Cell, set[Change]] = defaultdict(set)

    @contextmanager
    def watch(self, cell: Cell) -> Iterator[Change]:
        self._changes[cell].add(change := Change())
        try:
            yield change
        finally:
            self._changes[cell].remove(change)
            if not self._changes[cell]:
                del self._changes[cell]

    def signal(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            for change in self._changes.get(cell, ()):
                change.set()

    def signal_all(self) -> None:
        self.signal(self._changes)
