"""preping backup and restore. They open the storage itself: PREPING_REDIS if it is set, or else PREPING_HOME."""

import os
import sys
from pathlib import Path

from preping.config.process import ProcessSettings, from_environment
from preping.errors import ConfigError
from preping.files import is_stream
from preping_cli.async_command import async_command
from preping_cli.flags import Json
from preping_cli.output import say_result, tell
from preping_memory_store.storage import backup as store_backup
from preping_memory_store.storage.opening import open_storage


@async_command
async def backup(file: Path, as_json: Json = False) -> None:
    async with open_storage(_settings()) as storage:
        values = await store_backup.back_up(storage, file)
    sentence = f"Wrote {values:,} values to {file}."
    if _is_standard_output(file):
        tell(sentence)  # On standard output it would become part of the backup.
    else:
        say_result(sentence, {"path": str(file), "values": values}, as_json)


@async_command
async def restore(file: Path, as_json: Json = False) -> None:
    async with open_storage(_settings(), to_restore=True) as storage:
        values = await store_backup.restore(storage, file)
    say_result(f"Restored {values:,} values from {file}.", {"path": str(file), "values": values}, as_json)


def _is_standard_output(path: Path) -> bool:
    return is_stream(path) and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))


def _settings() -> ProcessSettings:
    settings = from_environment()
    if settings.server and not settings.redis:
        raise ConfigError("This opens the storage, not PREPING_SERVER. Set PREPING_REDIS, or unset PREPING_SERVER.")
    return settings
