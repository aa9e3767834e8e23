"""An environment's extra documentation files, as one text."""

import glob
from pathlib import Path

from preping.errors import ConfigError
from preping.files import read_text
from preping_solver.environments.workspace import Workspace

MAX_BYTES = 500_000


def read_manual(patterns: list[str], workspace: Workspace) -> str:
    paths = dict.fromkeys(path for pattern in patterns for path in _matching(pattern, workspace))
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise ConfigError(f"The files in environment.docs are larger than the limit of {MAX_BYTES:,} bytes in all.")
    return "\n\n".join(f"## {path.name}\n" + "\n".join(read_text(path, MAX_BYTES).splitlines()) for path in paths)


def _matching(pattern: str, workspace: Workspace) -> list[Path]:
    wanted = Path(pattern.removeprefix("{config_dir}/")).expanduser()
    names = glob.glob(str(wanted), root_dir=workspace.config_dir, recursive=True)  # noqa: PTH207  (it may be absolute)
    if not (paths := sorted(path for name in names if (path := workspace.config_dir / name).is_file())):
        raise ConfigError(f"environment.docs names '{pattern}', which matches no file.")
    return paths
