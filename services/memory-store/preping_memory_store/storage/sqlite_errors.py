"""SQLite's failures, in words that name the cause and the way on."""

import errno
import os
import shutil
import sqlite3
from pathlib import Path

from preping.errors import ConfigError, DamagedStoreError, PrepingError, StorageFullError, UnavailableError

_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ", "SQLITE_IOERR_CORRUPTFS")
# Past a quota or a limit on file size, SQLite says only which operation failed.
_NO_ROOM = (
    *("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_TRUNCATE", "SQLITE_IOERR_SHM"),
    *("ENOSPC", "EDQUOT", "EFBIG"),
)


def explained(error: Exception, path: Path) -> PrepingError:
    code = getattr(error, "sqlite_errorname", "") or errno.errorcode.get(getattr(error, "errno", 0), "")
    # With no code it comes from Python's module, for stored text that is not UTF-8.
    if code.startswith(_DAMAGE) or (not code and isinstance(error, UnicodeError | sqlite3.OperationalError)):
        return damaged(path)
    if code.startswith(_NO_ROOM):
        return full(path)
    if code.startswith("SQLITE_BUSY"):
        return UnavailableError(f"Another process has locked the store at {path}. Try again when it has ended.")
    return ConfigError(f"Cannot open the store at {path}: {error}. Check PREPING_HOME.")


def damaged(path: Path) -> DamagedStoreError:
    return DamagedStoreError(
        f"The store at {path} is damaged. Move {path.name}* out of that folder, then run `preping restore BACKUP`, "
        "or build again."
    )


def full(path: Path) -> StorageFullError:
    disk = next(filter(os.path.ismount, path.resolve().parents))
    return StorageFullError(
        f"Cannot write to the store at {path}: the disk at {disk} is full, or a quota is reached "
        f"({shutil.disk_usage(disk).free / 1e6:,.1f} MB free). What was stored is kept. Make room and try again; "
        "`preping resume NAME` goes on with a run."
    )
