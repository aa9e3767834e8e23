"""A real episode, on its way to online learning."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from preping import v1
from preping.text import to_json


@dataclass(frozen=True)
class Call:
    """One tool call that an agent made."""

    tool: str
    arguments: Mapping[str, Any]
    result: str
    failed: bool = False


def submission(
    name: str, task: str, calls: Iterable[Call], answer: str, outcome: str, request_id: str
) -> v1.SubmitEpisodeRequest:
    steps = [
        v1.Step(tool=call.tool, arguments_json=to_json(dict(call.arguments)), result=call.result, failed=call.failed)
        for call in calls
    ]
    trajectory = v1.Trajectory(steps=steps, answer=answer, outcome=outcome)
    return v1.SubmitEpisodeRequest(
        name=name, instruction=task, trajectory=trajectory, request_id=request_id or secrets.token_hex(8)
    )
