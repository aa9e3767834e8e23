"""Starts and stops the embedded model's server."""

import asyncio
import secrets
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from preping.config.model import ModelSettings
from preping.errors import ConfigError
from preping.models.local.weights import Reporter, find_weights, require_extra
from preping.text import shorten, to_json


@asynccontextmanager
async def running(model: ModelSettings, report: Reporter) -> AsyncIterator[ModelSettings]:
    """Yields the settings that reach the server."""
    require_extra()
    # On this thread, so that Ctrl-C stops a long download.
    path = find_weights(model.local, report)
    key = secrets.token_hex(16)
    settings = {"path": str(path), "key": key, "context": model.context, "concurrency": model.concurrency}
    with tempfile.TemporaryFile() as errors:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "preping.models.local.server"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=errors,
            start_new_session=True,
        )
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(f"{to_json(settings)}\n".encode())
            address = (await process.stdout.readline()).decode().strip()
            if not address:
                errors.seek(0)
                cause = shorten(errors.read().decode(errors="replace"), 300)
                raise ConfigError(f"llama.cpp could not load {path}: {cause} Check model.local.")
            yield model.model_copy(update={"name": model.label, "base_url": f"{address}/v1", "api_key": key})
        finally:
            process.stdin.close()
            await process.wait()
