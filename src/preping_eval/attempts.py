"""What came of one task with one playbook."""

from typing import Annotated, Any

from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from preping import v1


def _stored_as_json(kind: type[Any]) -> tuple[BeforeValidator, PlainSerializer]:
    return (
        BeforeValidator(lambda value: ParseDict(value, kind()) if isinstance(value, dict) else value),
        PlainSerializer(lambda message: MessageToDict(message, preserving_proto_field_name=True)),
    )


class Attempt(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    passed: bool = False
    reason: str = ""
    # A server or a model broke, so it says nothing about the playbook.
    error: str = ""
    model_judged: bool = False
    trajectory: Annotated[v1.Trajectory, *_stored_as_json(v1.Trajectory)] = v1.Trajectory()
    # What the agent spent. Judging is not part of a deployed task's cost.
    usage: list[Annotated[v1.Usage, *_stored_as_json(v1.Usage)]] = []
