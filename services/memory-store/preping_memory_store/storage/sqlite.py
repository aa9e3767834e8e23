"""Storage in one file, which several processes may share. Calls take microseconds, so they run on the event loop."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from filelock import FileLock

from preping.errors import ConfigError
from preping_memory_store.storage import Cells
from preping_memory_store.storage.watchers import Cell, Watchers

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS cells (bucket TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (bucket, key));
"""
_POLL_SECONDS = 0.2


class SqliteStorage(Watchers):
    def __init__(self, database: sqlite3.Connection) -> None:
        super().__init__()
        self._database = database

    async def read(self, cell: Cell) -> bytes | None:
        return self._read(cell)

    async def read_many(self, cells: Sequence[Cell]) -> list[bytes | None]:
        return list(map(self._read, cells))

    async def read_bucket(self, bucket: str) -> dict[str, bytes]:
        return dict(self._database.execute("SELECT key, value FROM cells WHERE bucket = ?", (bucket,)))

    async def buckets(self) -> list[str]:
        return [bucket for (bucket,) in self._database.execute("SELECT DISTINCT bucket FROM cells")]

    async def commit(self, expected: Cells, writes: Cells) -> bool:
        with self._database:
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

    async def follow_other_processes(self) -> None:
        seen = None
        while True:
            if (version := self._database.execute("PRAGMA data_version").fetchone()) != seen:
                seen = version
                self.signal_all()
            await asyncio.sleep(_POLL_SECONDS)

    def _read(self, cell: Cell) -> bytes | None:
        row = self._database.execute("SELECT value FROM cells WHERE bucket = ? AND key = ?", cell).fetchone()
        return row[0] if row else None


@asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[SqliteStorage]:
    with closing(_connect(path)) as database:
        storage = SqliteStorage(database)
        follower = asyncio.create_task(storage.follow_other_processes())
        try:
            yield storage
        finally:
            follower.cancel()


def _connect(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite does not wait its turn when two processes switch a new file to WAL.
        with FileLock(path.with_suffix(".lock")):
            database = sqlite3.connect(path, timeout=30, isolation_level=None)
            database.executescript(_SCHEMA)
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(f"Cannot open the store at {path}: {error}. Check PREPING_HOME.") from None
    return database
