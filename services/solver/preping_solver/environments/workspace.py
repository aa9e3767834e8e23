"""Where an episode's server runs: a fresh copy of the fixture, and the placeholders that point at it."""

import asyncio
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Any

from preping.config import secrets
from preping.config.environment import EPISODE
from preping.config.file import Config
from preping.errors import ConfigError
from preping.text import map_strings


@dataclass(frozen=True)
class Workspace:
    config_dir: Path
    scratch: Path
    working_dir: Path
    episode: str = field(default_factory=lambda: token_hex(8))

    def expand(self, text: str) -> str:
        text = text.replace("{scratch}", str(self.scratch)).replace(EPISODE, self.episode)
        return secrets.resolve(fill_in(text, self.config_dir))

    def expand_all(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: self.expand(value) for name, value in values.items()}

    def path(self, text: str | Path) -> Path:
        return self.config_dir / Path(self.expand(str(text))).expanduser()


def fill_in(settings: Any, config_dir: Path) -> Any:
    """The placeholders that are the same in every episode."""
    return map_strings(
        settings, lambda _, text: text.replace("{config_dir}", str(config_dir)).replace("{python}", sys.executable)
    )


@asynccontextmanager
async def fresh_workspace(config: Config) -> AsyncIterator[Workspace]:
    try:
        scratch = tempfile.TemporaryDirectory(prefix="preping-", ignore_cleanup_errors=True)
    except OSError as error:
        raise ConfigError(f"Cannot make a temporary folder: {error}. Make room, or set TMPDIR.") from None
    with scratch as folder:
        yield await asyncio.to_thread(_prepare, config, Path(folder))


def _prepare(config: Config, folder: Path) -> Workspace:
    environment, scratch = config.environment, folder.resolve()
    workspace = Workspace(config.config_dir, scratch, scratch if environment.uses_scratch else config.config_dir)
    if environment.fixture:
        try:
            # Links are copied as what they point to, so that an episode cannot write through one.
            shutil.copytree(
                workspace.path(environment.fixture), scratch, dirs_exist_ok=True, ignore_dangling_symlinks=True
            )
        except OSError as error:
            # `copytree` keeps only the text of each failure.
            if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
                raise ConfigError(
                    f"Cannot copy the fixture: the disk under {scratch.parent} is full. Make room, or set TMPDIR."
                ) from None
            raise ConfigError(f"Cannot copy the fixture: {error}. environment.fixture must be a folder.") from None
        for path in (scratch, *scratch.rglob("*")):
            path.chmod(path.stat().st_mode | 0o200)
    return workspace
