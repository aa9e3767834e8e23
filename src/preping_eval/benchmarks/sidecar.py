"""A benchmark's own code in a process of its own: its pins conflict with ours, or it may hang."""

import asyncio
import json
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from preping.errors import ConfigError, TaskError
from preping.text import shorten

_SCRIPTS = Path(__file__).parent / "sidecars"
_MAX_LINE = 2**26

Sidecar = Callable[..., Awaitable[Any]]
"""Calls a method of the script's `Worker`, by name and with keyword arguments."""


@asynccontextmanager
async def sidecar(python: str, script: str, seconds: float) -> AsyncIterator[Sidecar]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = await asyncio.create_subprocess_exec(
                python, _SCRIPTS / "host.py", _SCRIPTS / script, stdin=PIPE, stdout=PIPE, stderr=errors, limit=_MAX_LINE
            )
        except OSError as error:
            raise ConfigError(f"Cannot run {python}: {error.strerror}.") from None

        async def call(method: str, /, **arguments: Any) -> Any:
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(json.dumps([method, arguments]).encode() + b"\n")
            try:
                line = await asyncio.wait_for(process.stdout.readline(), seconds)
            except TimeoutError:
                raise TaskError(f"The benchmark's {method} ran past {seconds:g} s.") from None
            if not line:
                errors.seek(0)
                cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ConfigError(
                    f"The benchmark does not run under {python}: {shorten(cause, 300)}. See docs/evaluation.md."
                )
            if "error" in (reply := json.loads(line)):
                raise TaskError(f"The benchmark's {method} broke: {shorten(reply['error'], 300)}")
            return reply["result"]

        try:
            yield call
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
