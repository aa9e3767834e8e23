"""One task with one playbook: carried out, then scored."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from preping import v1
from preping.errors import ConfigError, TaskError
from preping.gate import SUCCESS
from preping.text import numbers, shorten, squeeze, to_json
from preping_eval.cases import Case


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


@dataclass(frozen=True)
class Examiner:
    name: str
    channel: grpc.aio.Channel

    async def attempt(self, task_id: str, case: Case, playbook: v1.Playbook) -> Attempt:
        task, check = v1.Task(id=task_id, instruction=case.instruction), case.check
        checks = [v1.Step(tool=check.tool, arguments_json=to_json(check.arguments))] if check else []
        try:
            request = v1.SolveRequest(name=self.name, task=task, playbook=playbook, checks=checks)
            solved = await v1.SolverServiceStub(self.channel).Solve(request)
            judged = not (case.check or case.answer)
            reason = await self._judge(task, solved.trajectory) if judged else _shortfall(case, solved)
        except TaskError as error:
            return Attempt(error=str(error))
        return Attempt(
            passed=not reason,
            reason=reason,
            model_judged=judged,
            trajectory=solved.trajectory,
            usage=list(solved.usage),
        )

    async def _judge(self, task: v1.Task, trajectory: v1.Trajectory) -> str:
        request = v1.ValidateRequest(name=self.name, task=task, trajectory=trajectory)
        verdict = (await v1.ValidatorServiceStub(self.channel).Validate(request)).verdict
        return "" if verdict.completion >= SUCCESS else verdict.completion_reason or "judged incomplete"


def check_tools(cases: list[Case], toolset: v1.Toolset) -> None:
    permitted = {tool.name for tool in toolset.tools}
    for place, case in enumerate(cases, start=1):
        if case.check and case.check.tool not in permitted:
            raise ConfigError(
                f"The check of task {place} calls {case.check.tool!r}, which is unknown or not permitted."
            )


def says(answer: str, expected: str) -> bool:
    """Whole words, whatever their case. A number may be written another way, but 4 is not found in 42 or 4.5."""
    if re.fullmatch(r"[\d,.]+", expected) and len(wanted := numbers(expected)) == 1:
        return wanted[0] in numbers(answer)
    pattern = rf"(?<![A-Za-z0-9]){re.escape(squeeze(expected))}(?![A-Za-z0-9]|(?<=\d)\.0*[1-9])"
    return bool(re.search(pattern, squeeze(answer), re.IGNORECASE))


def _shortfall(case: Case, solved: v1.SolveResponse) -> str:
    for expected in case.check.contains if case.check else ():
        if squeeze(expected) not in squeeze(found := solved.checks[0].result):
            return f"the check gave {shorten(found, 200)!r}, without {expected!r}"
    if case.answer and not says(solved.trajectory.answer, case.answer):
        return f"the answer lacks {case.answer!r}"
    return ""
