"""Reads and writes of messages that take effect together, or are tried again."""

import asyncio
import hashlib
import random
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import AsyncExitStack
from typing import TypeVar
from weakref import WeakValueDictionary

from google.protobuf.message import Message

from preping_memory_store.storage import Storage
from preping_memory_store.storage.packing import pack, unpack
from preping_memory_store.storage.watchers import Cell

M = TypeVar("M", bound=Message)
T = TypeVar("T")
Locks = WeakValueDictionary[Hashable, asyncio.Lock]


class Transaction:
    def __init__(self, storage: Storage, locks: Locks) -> None:
        self._storage, self._locks = storage, locks
        self.held = AsyncExitStack()
        self.seen: dict[Cell, bytes | None] = {}
        self.writes: dict[Cell, bytes | None] = {}

    async def get(self, cell: Cell, kind: type[M]) -> M | None:
        if cell not in self.seen:
            self.seen[cell] = await self._storage.read(cell)
        stored = self.writes.get(cell, self.seen[cell])
        return None if stored is None else unpack(stored, kind)

    async def get_or_empty(self, cell: Cell, kind: type[M]) -> M:
        return await self.get(cell, kind) or kind()

    async def has(self, cell: Cell) -> bool:
        if cell not in self.seen:
            self.seen[cell] = await self._storage.read(cell)
        return self.writes.get(cell, self.seen[cell]) is not None

    def was_full_within(self, seconds: float) -> bool:
        return time.monotonic() - self._storage.refused_at < seconds

    async def peek(self, cell: Cell, kind: type[M]) -> M:
        """For a cell whose changes need not undo this transaction."""
        return unpack(await self._storage.read(cell) or b"", kind)

    async def get_for_update(self, cell: Cell, kind: type[M]) -> M:
        """For a cell that changes to many subjects write. They queue from here to their commit, rather than collide."""
        if cell not in self.seen:
            await self.held.enter_async_context(self._locks.setdefault(cell, asyncio.Lock()))
        return await self.get_or_empty(cell, kind)

    def put(self, cell: Cell, message: Message) -> None:
        self.writes[cell] = pack(message)

    async def is_first_sight(self, bucket: str, identity: str) -> bool:
        """Notes the identity, with the time, so that a repeat is known for one."""
        cell = (bucket, hashlib.sha256(identity.encode()).hexdigest()[:32])
        self.seen[cell] = await self._storage.read(cell)
        if self.seen[cell] is None:
            self.writes[cell] = b"%d" % time.time()
        return self.seen[cell] is None

    def delete(self, cell: Cell) -> None:
        self.writes[cell] = None

    def changes(self) -> dict[Cell, bytes | None]:
        return {cell: value for cell, value in self.writes.items() if self.seen.get(cell, 0) != value}


class Database:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._locks = Locks()

    def reader(self) -> Transaction:
        return Transaction(self.storage, self._locks)

    async def all(self, bucket: str, kind: type[M]) -> dict[str, M]:
        return {key: unpack(value, kind) for key, value in (await self.storage.read_bucket(bucket)).items()}

    async def many(self, cells: Sequence[Cell], kind: type[M]) -> list[M]:
        """In one round trip, and without those that are absent."""
        return [unpack(value, kind) for value in await self.storage.read_many(cells) if value is not None]

    async def change(self, subject: str, body: Callable[[Transaction], Awaitable[T]]) -> T:
        """Repeats the body until nothing that it read has moved. Changes to one subject queue, so few collide."""
        async with self._locks.setdefault(subject, asyncio.Lock()):
            while True:
                transaction = Transaction(self.storage, self._locks)
                async with transaction.held:
                    result = await body(transaction)
                    if await self.storage.commit(transaction.seen, transaction.changes()):
                        return result
                await asyncio.sleep(random.uniform(0, 0.01))
