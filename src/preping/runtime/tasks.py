"""Ending asyncio tasks, so that none outlives what it works with."""

import asyncio
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager
from typing import Any

_CLEAN_UP_SECONDS = 10


async def drain(tasks: Collection[asyncio.Task[Any]], seconds: float = 0) -> None:
    """Gives the tasks `seconds` to finish, cancels the rest, and waits until all have ended."""
    if tasks and seconds:
        await asyncio.wait(tasks, timeout=seconds)
    # A library may swallow a cancellation, such as one that comes while it cleans up after an error.
    while left := [task for task in tasks if task.cancel()]:
        await asyncio.wait(left, timeout=_CLEAN_UP_SECONDS)


@asynccontextmanager
async def alongside(work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.Task[None]]:
    """Runs `work` for as long as the block does. Unlike in a task group, its failure does not end the block."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        await drain([task])
