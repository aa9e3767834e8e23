"""Work that a service repeats unasked. One round's failure never ends it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import structlog

from preping.errors import PrepingError

log = structlog.get_logger()


async def every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        with logged(chore.__name__.lstrip("_")):
            await chore()
        await asyncio.sleep(seconds)


@contextmanager
def logged(chore: str, **context: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning(
            "chore failed", chore=chore, cause=str(error), exc_info=not isinstance(error, PrepingError), **context
        )
