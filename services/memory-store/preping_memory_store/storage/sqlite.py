"""Storage in one file, which several processes may share. Calls take microseconds, so they run on the event loop."""

import asyncio
import math
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from preping.errors import PrepingError, StorageFullError
from preping.runtime.tasks import alongside
from preping_memory_store.storage import Cells, sqlite_errors
from preping_memory_store.storage.watchers import Cell, Watchers

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS cells (bucket TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (bucket, key));
"""
_POLL_SECONDS = 0.2
# A larger file would slow every command. Its damage is found when a damaged page is read.
_CHECKED_BYTES = 64 * 2**20


class SqliteStorage(Watchers):
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        super().__init__()
        self._database, self._path = database, path
        self.refused_at = -math.inf
        self._failures: asyncio.Queue[PrepingError] = asyncio.Queue(1)

    async def read(self, cell: Cell) -> bytes | None:
        return self._read(cell)

    async def read_many(self, cells: Sequence[Cell]) -> list[bytes | None]:
        return list(map(self._read, cells))

    async def read_bucket(self, bucket: str) -> dict[str, bytes]:
        return dict(self._rows("SELECT key, value FROM cells WHERE bucket = ?", bucket))

    async def keys(self, bucket: str) -> list[str]:
        return [key for (key,) in self._rows("SELECT key FROM cells WHERE bucket = ?", bucket)]

    async def buckets(self) -> list[str]:
        return [bucket for (bucket,) in self._rows("SELECT DISTINCT bucket FROM cells")]

    async def commit(self, expected: Cells, writes: Cells) -> bool:
        with self._explaining(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if any(self._read(cell) != value for cell, value in expected.items()):
                return False
            for cell, value in writes.items():
                if value is None:
                    self._database.execute("DELETE FROM cells WHERE bucket = ? AND key = ?", cell)
                else:
                    self._database.execute("REPLACE INTO cells VALUES (?, ?, ?)", (*cell, value))
        self.signal(writes)
        return True

    async def share_used(self) -> float | None:
        disk = shutil.disk_usage(self._path.parent)
        return disk.used / (disk.used + disk.free) if disk.used else None

    async def require_room(self) -> None:
        if await self.share_used() == 1:
            raise sqlite_errors.full(self._path)

    async def failure(self) -> PrepingError:
        """Waits for the first."""
        return await self._failures.get()

    async def follow_other_processes(self) -> None:
        seen = None
        while True:
            with suppress(PrepingError):
                if (version := self._rows("PRAGMA data_version")) != seen:
                    seen = version
                    self.signal_all()
            await asyncio.sleep(_POLL_SECONDS)

    def _read(self, cell: Cell) -> bytes | None:
        rows = self._rows("SELECT value FROM cells WHERE bucket = ? AND key = ?", *cell)
        return rows[0][0] if rows else None

    def _rows(self, query: str, *values: str) -> list[Any]:
        with self._explaining():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # The fault is in the code.
        except sqlite3.DatabaseError as error:
            failure = sqlite_errors.explained(error, self._path)
            if isinstance(failure, StorageFullError):
                self.refused_at = time.monotonic()
            with suppress(asyncio.QueueFull):
                self._failures.put_nowait(failure)
            raise failure from None


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[SqliteStorage]:
    with _connected(path) as database:
        storage = SqliteStorage(database, path)
        async with alongside(storage.follow_other_processes()):
            yield storage


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait its turn when two processes switch a new file to WAL.
            with FileLock(path.with_suffix(".lock")):
                database = stack.enter_context(closing(sqlite3.connect(path, timeout=30, isolation_level=None)))
                database.executescript(_SCHEMA)
            is_small = path.stat().st_size <= _CHECKED_BYTES
            if is_small and database.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise sqlite_errors.damaged(path)
        except (OSError, UnicodeError, sqlite3.Error) as error:
            raise sqlite_errors.explained(error, path) from None
        yield database
