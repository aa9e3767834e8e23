"""Everything in a store as one file, which loads into either kind of storage.

The file is gzipped JSON Lines: a header, one or more lines for each bucket with values in base64, and a closing count.
Beside the count is a digest of the buckets' lines, except in the first release's backups.
"""

import base64
import gzip
import hashlib
import json
import re
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from preping.errors import ConfigError, RefusedError, StorageFullError
from preping.files import writing
from preping_memory_store.storage import Storage, layout
from preping_memory_store.storage.watchers import Cell

Values = dict[str, bytes]

_VALUES_PER_LINE = 8
_CHUNK_BYTES = 2**20
_STRING = rb'"(?:[^"\\]|\\.)*"'
_OPENING = re.compile(rb'\{"bucket": (%s), "values": \{' % _STRING)
_PAIR = re.compile(rb'(?:, )?(%s): "([^"]*)"' % _STRING)
# The first release marked a restore with this, whatever its backup.
_ANY_BACKUP = b"1"


async def back_up(storage: Storage, path: Path) -> int:
    """Returns the number of values. The store may be in use."""
    _refuse_a_folder(path)
    total, digest = 0, hashlib.sha256()
    with writing(path, mode=0o600) as raw, gzip.GzipFile("", "wb", compresslevel=6, fileobj=raw) as file:
        file.write(_line({"preping_backup": layout.FORMAT_VERSION}))
        # Whatever points is read before what it points to, and so never points at something that is missing.
        for tier in range(len(layout.POINTERS_FIRST) + 1):
            for bucket in (name for name in await storage.buckets() if _tier(name) == tier):
                async for values in _pages(storage, bucket):
                    encoded = {key: base64.b64encode(value).decode() for key, value in values.items()}
                    file.write(line := _line({"bucket": bucket, "values": encoded}))
                    digest.update(line)
                    total += len(values)
        file.write(_line({"total": total, "sha256": digest.hexdigest()}))
    return total


async def restore(storage: Storage, path: Path) -> int:
    """Into an empty store, or one whose restore was cut short. The whole file is checked first."""
    _refuse_a_pipe(path)
    digest = hashlib.sha256()
    total = sum(len(values) for _, values in _read(path, digest.update))
    await _require_empty(storage, mark := digest.hexdigest().encode())
    try:
        await storage.commit({}, {layout.RESTORING: mark})
        await _load(storage, path)
    except StorageFullError as error:
        cause = str(error).partition(". ")[0]
        raise StorageFullError(f"{cause}. The restore is not complete. Make room, and run it again.") from None
    return total


async def _pages(storage: Storage, bucket: str) -> AsyncIterator[Values]:
    if _tier(bucket) < len(layout.POINTERS_FIRST):
        yield await storage.read_bucket(bucket)  # Its values have to agree with each other.
        return
    keys = await storage.keys(bucket)
    for start in range(0, len(keys), _VALUES_PER_LINE):
        page = keys[start : start + _VALUES_PER_LINE]
        values = await storage.read_many([(bucket, key) for key in page])
        yield {key: value for key, value in zip(page, values, strict=True) if value is not None}


async def _require_empty(storage: Storage, mark: bytes) -> None:
    buckets, begun = set(await storage.buckets()) - {"meta"}, await storage.read(layout.RESTORING)
    if not buckets or begun == _ANY_BACKUP:
        return
    # A service that was up all along may have stored something since the restore was cut short.
    if not begun or buckets & {layout.HEADS, layout.RUNS}:
        raise RefusedError("This store is not empty, and a restore never overwrites. Restore into a new one.")
    if begun != mark:
        raise RefusedError("This store holds part of another backup. Restore that one, or restore into a new store.")


async def _load(storage: Storage, path: Path) -> None:
    """The lists of playbooks and runs come last and together, so a service that is up sees all or none of them."""
    lists: dict[Cell, bytes | None] = {}
    for bucket, values in _read(path):
        cells = {(bucket, key): value for key, value in values.items()}
        if any(bucket in kinds for kinds in layout.POINTERS_FIRST):
            lists |= cells
        elif bucket != "meta":
            await storage.commit({}, cells)
    await storage.commit({}, lists | {layout.RESTORING: None})


def _refuse_a_folder(path: Path) -> None:
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name a file, such as {path / 'backup.gz'}.")


def _refuse_a_pipe(path: Path) -> None:
    if path.is_fifo():
        raise ConfigError(f"{path} is a pipe, and a backup is read twice: to check it, then to load it. Name a file.")


def _line(entry: dict[str, object]) -> bytes:
    return f"{json.dumps(entry)}\n".encode()


def _tier(bucket: str) -> int:
    kind = bucket.partition("/")[0]
    return next((tier for tier, kinds in enumerate(layout.POINTERS_FIRST) if kind in kinds), len(layout.POINTERS_FIRST))


def _read(path: Path, observe: Callable[[bytes], None] = lambda _: None) -> Iterator[tuple[str, Values]]:
    total, digest = 0, hashlib.sha256()

    def more() -> bytes:
        digest.update(chunk := file.readline(_CHUNK_BYTES))
        observe(chunk)
        return chunk

    try:
        with gzip.open(path) as file:
            layout.require_known(json.loads(file.readline(1000))["preping_backup"])
            so_far = digest.hexdigest()
            while opening := _OPENING.match(text := more()):
                for values in _rest_of_line(text[opening.end() :], more):
                    total += len(values)
                    yield json.loads(opening[1]), values
                so_far = digest.hexdigest()
            closing = json.loads(text)
            # gzip compares its checksum only on a read past the end.
            if closing["total"] == total and closing.get("sha256") in (None, so_far) and not file.read(1):
                return
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, zlib.error):
        pass
    raise ConfigError(f"{path} is not a whole backup made by `preping backup`: it is damaged or cut short.")


def _rest_of_line(text: bytes, more: Callable[[], bytes]) -> Iterator[Values]:
    """A piece at a time, since the first release wrote a playbook's whole history on one line."""
    while True:
        values, place = {}, 0
        while pair := _PAIR.match(text, place):
            values[json.loads(pair[1])], place = base64.b64decode(pair[2]), pair.end()
        if values:
            yield values
        if (text := text[place:]) == b"}}\n":
            return
        if text.endswith(b"\n") or not (chunk := more()):
            raise ValueError("The line is not a bucket.")
        text += chunk
