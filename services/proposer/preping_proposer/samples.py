"""Chooses the data that a small model writes a task from. Shown more, it mixes unrelated things into the task."""

import json
from collections.abc import Sequence
from typing import Any

from preping import v1
from preping.text import to_json
from preping.tools import required_of, terms_in

_NAME_KEYS = frozenset({"name", "title"})


def sample_for(tool: v1.Tool, survey: Sequence[v1.Step], turn: int) -> list[v1.Step]:
    """From the survey result most related to the tool: one item, in turn, without ids that a user would not know."""
    if not survey:
        return []
    required = required_of(tool)
    wanted = terms_in(" ".join([tool.name, *required]))
    step = max(survey, key=lambda step: len(wanted & terms_in(f"{step.tool} {step.result[:400]}")))
    try:
        data = json.loads(step.result)
    except (ValueError, RecursionError):
        return [step]
    same_things = bool(wanted & terms_in(step.tool))

    def pare(value: Any) -> Any:
        if isinstance(value, list):
            return [pare(value[turn % len(value)])] if value else []
        if not isinstance(value, dict):
            return value
        unnamed = set() if same_things else {"id"}
        hidden = {"id", *required} - _NAME_KEYS if _NAME_KEYS & value.keys() else unnamed
        return {key: pare(item) for key, item in value.items() if key not in hidden}

    return [v1.Step(tool=step.tool, result=to_json(pare(data)))]
