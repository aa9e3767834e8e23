"""Where an episode's server runs: a fresh copy of the fixture, and the placeholders that point at it."""

import asyncio
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from preping.config import secrets
from preping.config.file import Config
from preping.errors import ConfigError
from preping.text import squeeze


@dataclass(frozen=True)
class Workspace:
    config_dir: Path
    scratch: Path
    working_dir: Path

    def expand(self, text: str) -> str:
        places = {"config_dir": self.config_dir, "scratch": self.scratch, "python": sys.executable}
        for name, place in places.items():
            text = text.replace(f"{{{name}}}", str(place))
        return secrets.resolve(text)


@asynccontextmanager
async def fresh_workspace(config: Config) -> AsyncIterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="preping-", ignore_cleanup_errors=True) as folder:
        yield await asyncio.to_thread(_prepare, config, Path(folder))


def _prepare(config: Config, folder: Path) -> Workspace:
    environment, scratch = config.environment, folder.resolve()
    workspace = Workspace(config.config_dir, scratch, scratch if environment.uses_scratch else config.config_dir)
    if environment.fixture:
        fixture = config.config_dir / Path(workspace.expand(str(environment.fixture))).expanduser()
        try:
            # Links are copied as what they point to, so that an episode cannot write through one.
            shutil.copytree(fixture, scratch, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        except OSError as error:
            raise ConfigError(f"Cannot copy the fixture: {error}. environment.fixture must be a folder.") from None
        for path in (scratch, *scratch.rglob("*")):
            path.chmod(path.stat().st_mode | 0o200)
    if environment.setup:
        _run_setup(environment.setup, workspace, environment.timeout)
    return workspace


def _run_setup(command: list[str], workspace: Workspace, seconds: float) -> None:
    try:
        done = subprocess.run(
            [workspace.expand(part) for part in command],
            cwd=workspace.scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except OSError as error:
        cause = str(error.strerror)
    except subprocess.TimeoutExpired:
        cause = f"it ran past environment.timeout ({seconds:g} s)"
    else:
        if not done.returncode:
            return
        cause = f"exit status {done.returncode}: {squeeze(done.stderr.decode(errors='replace'))[-300:]}"
    raise ConfigError(f"environment.setup (`{shlex.join(command)}`) failed: {cause}")
