"""Step 3 of the method: score a task and its trajectory."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from preping import units, v1
from preping.gate import SCORES, SUCCESS
from preping.models.prompting import Prompts
from preping.models.replies import Schema, Text
from preping.models.session import Models
from preping.text import shorten
from preping_validator.support import unsupported

PROMPTS = Prompts("preping_validator")

_MISSING = 2

# As text, a boolean no longer passes for a number.
Score = Annotated[int, Field(ge=SCORES[0], le=SCORES[-1]), BeforeValidator(str)]


class Evidence(BaseModel):
    step: int = Field(ge=0, le=10_000)
    quote: Text


class Judgement(BaseModel):
    evidence: list[Evidence] = []
    feasibility_reason: Text
    feasibility: Score
    completion_reason: Text
    completion: Score


async def validate(models: Models, task: v1.Task, trajectory: v1.Trajectory, notes: str) -> v1.Verdict:
    model, misread = models["validator"], units.misread(task, trajectory)
    prompt = PROMPTS.chat(
        "validator",
        model,
        task=task,
        trajectory=trajectory,
        decisive=_decisive(trajectory),
        misread=misread,
        notes=notes,
    )
    narrowed = _copying(task, trajectory) if model.small else {}
    verdict = v1.Verdict(**(await models.ask("validator", prompt, Judgement, narrowed)).model_dump())
    if model.small and verdict.feasibility > _MISSING and (doubt := unsupported(task, trajectory)):
        verdict.feasibility, verdict.feasibility_reason = _MISSING, doubt
    if misread and verdict.completion >= SUCCESS and _never_corrected(trajectory, misread[-1][0]):
        place, rescaling = misread[-1]
        verdict.completion = SUCCESS - 1
        verdict.completion_reason = (
            f"The task asks for {rescaling.passed:g}, but step {place} reports {rescaling.reported:g}."
        )
    return verdict


def _copying(task: v1.Task, trajectory: v1.Trajectory) -> dict[str, Schema]:
    """A small model cannot copy a quote, so it is handed the deciding result, and `unsupported` guards the gate."""
    decisive = [(place, step) for place, step in _decisive(trajectory) if step.result.strip()]
    if not decisive:
        return {"evidence": {"maxItems": 0}}
    place, step = ([each for each in decisive if each[1].tool in task.tools] or decisive)[-1]
    quote = shorten(step.result.replace('"', "").replace("\\", ""), 70).removesuffix(" …")
    return {"evidence": {"minItems": 1, "maxItems": 1}, "step": {"const": place}, "quote": {"const": quote}}


def _decisive(trajectory: v1.Trajectory) -> list[tuple[int, v1.Step]]:
    """The last call of each tool. A small model takes any error for the outcome, even one that was put right."""
    last = {step.tool: (place, step) for place, step in enumerate(trajectory.steps, start=1)}
    return sorted(last.values(), key=lambda numbered: numbered[0])


def _never_corrected(trajectory: v1.Trajectory, place: int) -> bool:
    return not any(step.tool == trajectory.steps[place - 1].tool for step in trajectory.steps[place:])
