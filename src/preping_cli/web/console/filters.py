"""How the console words a value."""

import re
import time
from collections.abc import Callable
from datetime import UTC
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import quote

from google.protobuf.timestamp_pb2 import Timestamp

from preping import keys, v1
from preping.runtime.access import role_name

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def span(seconds: float) -> str:
    return next((f"{seconds // size:.0f} {unit}" for unit, size in _UNITS if seconds >= size), f"{seconds:.0f} s")


def ago(moment: Timestamp) -> str:
    seconds = time.time() - moment.seconds
    return "just now" if seconds < 60 else f"{span(seconds)} ago"


def utc(moment: Timestamp) -> str:
    return f"{moment.ToDatetime(UTC):%Y-%m-%d %H:%M} UTC"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def word_changes(before: str, after: str) -> list[tuple[str, str]]:
    """Each stretch of text as it was and as it is. The two are equal where nothing changed."""
    old, new = (re.findall(r"\S+\s*", text) for text in (before, after))
    stretches = SequenceMatcher(None, old, new).get_opcodes()
    return [("".join(old[start:end]), "".join(new[first:last])) for _, start, end, first, last in stretches]


def _named(kind: Any, prefix: str) -> Callable[[int], str]:
    return lambda value: kind.Name(value).removeprefix(prefix).lower().replace("_", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "span": span,
    "utc": utc,
    "counted": counted,
    "word_changes": word_changes,
    "role": role_name,
    "stage": keys.stage_name,
    "segment": lambda text: quote(text, safe=""),
    "run_state": _named(v1.RunState, "RUN_STATE_"),
    "rule_state": _named(v1.RuleState, "RULE_STATE_"),
    "candidate_state": _named(v1.CandidateState, "CANDIDATE_STATE_"),
}
