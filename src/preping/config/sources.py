"""The files and folders behind --config. Reading them again parses only what has changed."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from preping.config.file import DEFAULT_FILE, MAX_FILE_BYTES, Config, config_from, values_in
from preping.config.triggers import TriggerFile
from preping.errors import ConfigError
from preping.files import read_text

MAX_FILES = 10_000

Stamp = tuple[int, ...]
# By file, something that changes whenever its content does.
Listing = dict[str, Stamp]


@dataclass(frozen=True)
class _File:
    stamp: Stamp
    text: str
    config: Config | None
    rules: TriggerFile | None


class Sources:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._parsed: dict[str, _File] = {}
        self.last_read: Listing | None = None

    def listing(self) -> Listing:
        return {file: _stamp(file) for path in self._paths for file in _files(path)}

    def read(self, listing: Listing) -> tuple[list[Config], TriggerFile | None]:
        self.last_read = listing
        if len(listing) > MAX_FILES:
            raise ConfigError(f"--config names {len(listing):,} files. The limit is {MAX_FILES:,} environments.")
        self._parsed = {file: self._parsed[file] for file in listing if file in self._parsed}
        configs, rules, declared_in = [], None, dict[str, str]()
        for file, stamp in listing.items():
            parsed = self._parsed[file] = self._parse(file, stamp)
            if rules and parsed.rules:
                raise ConfigError(f"{file}: only one file may have `triggers`.")
            rules = rules or parsed.rules
            if config := parsed.config:
                if (first := declared_in.setdefault(config.name, file)) != file:
                    raise ConfigError(
                        f"Two configurations are named '{config.name}': {first} and {file}. Give each its own name."
                    )
                configs.append(config)
        return configs, rules

    def _parse(self, file: str, stamp: Stamp) -> _File:
        if (known := self._parsed.get(file)) and known.stamp == stamp:
            return known
        text = read_text(path := Path(file), MAX_FILE_BYTES)
        # Kubernetes writes every file anew when one changes.
        return replace(known, stamp=stamp) if known and known.text == text else _File(stamp, text, *_split(text, path))


def _split(text: str, path: Path) -> tuple[Config | None, TriggerFile | None]:
    values = values_in(text, path)
    if "triggers" not in values:
        return config_from(values, path), None
    own = {"triggers": values.pop("triggers"), "model": values.get("model"), "config_dir": path.absolute().parent}
    rules = TriggerFile.parse(own if "environment" in values else values | own, str(path))
    rules.samples()
    return config_from(values, path) if "environment" in values else None, rules


def _files(path: Path) -> Iterator[str]:
    """A folder stands for its preping.yaml, or else for every YAML file in it."""
    try:
        names = os.listdir(path)  # noqa: PTH208  (a Path for each would be most of the cost of a look)
    except OSError:
        yield str(path)  # A file, or something whose reading will say what is wrong.
        return
    chosen = [DEFAULT_FILE] if DEFAULT_FILE in names else [name for name in names if fnmatchcase(name, "[!.]*.y*ml")]
    yield from (f"{path}{os.sep}{name}" for name in sorted(chosen))


def _stamp(file: str) -> Stamp:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return ()
    if not stat.S_ISREG(status.st_mode):
        return (status.st_mode,)  # A pipe can be read only once.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
