"""What a playbook's history costs: the store's size, and the peak memory of `versions`, `backup` and `restore`.

python -m benchmarks.history [BULLETS [EDITS ...]]
"""

import asyncio
import base64
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.workload import prose
from preping import v1
from preping.config.process import ProcessSettings
from preping_cli.embedded import open_store
from preping_memory_store.storage import layout
from preping_memory_store.storage.packing import unpack
from tests.support.project import PREPING

# A child's peak starts from its parent's, so a small process stands between.
_MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


async def edit(home: Path, bullets: int, edits: int) -> None:
    def adding(numbers: range) -> v1.EditRequest:
        added = (v1.Bullet(section=v1.SECTION_PITFALLS, content=prose(number, 192)) for number in numbers)
        return v1.EditRequest(name="long", changes=[v1.Change(kind=v1.EDIT_KIND_ADD, bullet=each) for each in added])

    async with open_store(ProcessSettings(home=home, server="")) as store:
        await store.versions.Edit(adding(range(bullets)))
        for number in range(bullets, bullets + edits):
            await store.versions.Edit(adding(range(number, number + 1)))


def as_format_1(home: Path, file: Path) -> None:
    """The backup that the first release would make: nothing compressed, no summaries, and a line for each bucket."""
    buckets: dict[str, dict[str, str]] = {}
    with closing(sqlite3.connect(home / "store.sqlite")) as database:
        for bucket, key, value in database.execute("SELECT * FROM cells WHERE bucket LIKE 'playbook%'"):
            plain = value if bucket == layout.HEADS else unpack(value, v1.Playbook).SerializeToString()
            buckets.setdefault(bucket, {})[key] = base64.b64encode(plain).decode()
    lines = [{"bucket": bucket, "values": values} for bucket, values in buckets.items()]
    with gzip.open(file, "wt", compresslevel=1) as out:
        for line in ({"preping_backup": 1}, *lines, {"total": sum(map(len, buckets.values()))}):
            print(json.dumps(line), file=out)


def peak(home: Path, *arguments: object) -> float:
    env = os.environ | {"PREPING_HOME": str(home), "PREPING_SERVER": "", "PREPING_REDIS": ""}
    return int(subprocess.check_output([sys.executable, "-c", _MEASURE, *PREPING, *map(str, arguments)], env=env)) / 1e6


def main() -> None:
    bullets, *histories = [*map(int, sys.argv[1:])] or [2000]
    print("format  edits  stored MB  versions MB  backup MB  restore MB")
    for edits in histories or (20, 200):
        with tempfile.TemporaryDirectory() as name:
            new, old, copy, file = (Path(name, part) for part in ("new", "old", "copy", "backup.gz"))
            asyncio.run(edit(new, bullets, edits))
            as_format_1(new, file)
            restored_old = peak(old, "restore", file)
            for number, home in ((1, old), (2, new)):
                listed, saved = peak(home, "versions", "long"), peak(home, "backup", file)
                restored = restored_old if home == old else peak(copy, "restore", file)
                stored = (home / "store.sqlite").stat().st_size / 1e6
                print(f"{number:6}  {edits:5}  {stored:9.1f}  {listed:11.0f}  {saved:9.0f}  {restored:10.0f}")


if __name__ == "__main__":
    main()
