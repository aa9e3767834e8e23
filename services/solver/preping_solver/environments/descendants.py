"""Ends the processes that a server started. They outlive a server that exits normally."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psutil

_VARIABLE = "STARTED_BY_PREPING"
_SECONDS_TO_END = 1


class Family:
    """Its members inherit a mark in their environment, which stays with them when their parent has gone."""

    def __init__(self) -> None:
        self.mark = {_VARIABLE: secrets.token_hex(16)}
        self._members: set[psutil.Process] = set()
        # Reading the environment of every process would take longer than many an episode's calls.
        self._older = set(psutil.pids())

    def count(self) -> None:
        """A child that was given a bare environment can be found only while its parent lives."""
        for pid in set(psutil.pids()) - self._older:
            with suppress(psutil.Error, OSError):
                if self.mark.items() <= (process := psutil.Process(pid)).environ().items():
                    self._members |= {process, *process.children(recursive=True)}

    def end(self) -> None:
        self.count()
        for process in self._members:
            with suppress(psutil.Error):
                process.terminate()
        running = [process for process in self._members if process.is_running()]
        for process in psutil.wait_procs(running, _SECONDS_TO_END)[1]:
            with suppress(psutil.Error):
                process.kill()


@asynccontextmanager
async def ended_afterwards() -> AsyncIterator[Family]:
    family = Family()
    try:
        yield family
    finally:
        await asyncio.to_thread(family.end)
