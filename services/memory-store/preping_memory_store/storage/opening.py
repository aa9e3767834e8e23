"""Opens whichever storage the settings name."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import structlog

from preping.config.process import ProcessSettings
from preping.errors import UnavailableError
from preping_memory_store.storage import Storage
from preping_memory_store.storage.layout import RESTORING, check_format
from preping_memory_store.storage.sqlite import open_sqlite

log = structlog.get_logger()

STORE_FILE = "store.sqlite"


@asynccontextmanager
async def open_storage(
    settings: ProcessSettings, patience: float = 0, *, to_restore: bool = False
) -> AsyncIterator[Storage]:
    give_up_at = time.monotonic() + patience
    async with _storage(settings) as storage:
        while True:
            try:
                await check_format(storage)
                if not to_restore and await storage.read(RESTORING):
                    raise UnavailableError(
                        "This store is only half restored. If no restore is running, run `preping restore` again "
                        "with the same backup."
                    )
                break
            except UnavailableError as error:
                if time.monotonic() >= give_up_at:
                    raise
                log.warning("waiting for storage", cause=str(error))
                await asyncio.sleep(1)
        yield storage


def _storage(settings: ProcessSettings) -> AbstractAsyncContextManager[Storage]:
    if not settings.redis:
        return open_sqlite(settings.home / STORE_FILE)
    from preping_memory_store.storage.redis import open_redis  # Slow to load, and a laptop does without it.

    return open_redis(settings)
