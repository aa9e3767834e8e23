"""Runs a benchmark on another checkout of the project too, such as an unpacked `git archive`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def checkouts(baseline: str | None) -> Iterator[dict[str, str]]:
    """Names each checkout, and gives the variables that make a process run its code."""
    if baseline:
        root = Path(baseline).resolve()
        if not (root / "src/preping").is_dir():
            sys.exit(f"{root} is not a checkout of this project.")
        print("baseline:", flush=True)
        yield {"PYTHONPATH": os.pathsep.join(map(str, [root / "src", *root.glob("services/*")]))}
        print("this checkout:", flush=True)
    yield {}


def without_newer_keys(project: Any) -> Any:
    """The baseline has no `practice.experiments`, which is 0 in the bare loop anyway."""
    del project.values["practice"]["experiments"]
    return project.set()
