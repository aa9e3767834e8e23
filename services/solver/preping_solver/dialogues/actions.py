"""Tool calls written as JSON, for a model with no native ones."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from pydantic import BaseModel, model_validator

from preping import v1
from preping.models import replies
from preping.models.prompting import Prompt
from preping.models.replies import Schema
from preping.models.session import Models, content_of
from preping.text import to_json
from preping_solver.coach import Coach
from preping_solver.dialogues import Call
from preping_solver.schemas import object_schema


class Action(BaseModel):
    tool: str = ""
    arguments: dict[str, Any] = {}
    answer: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tool and self.answer is None:
            raise ValueError("it has neither a tool nor an answer")
        return self


class ActionDialogue:
    def __init__(
        self,
        models: Models,
        prompt: Callable[[Sequence[v1.Step]], Prompt],
        tools: Sequence[v1.Tool],
        coach: Coach | None,
    ) -> None:
        self._models, self._prompt, self._coach = models, prompt, coach
        self._small = models["solver"].small
        self._schemas = {tool.name: object_schema(tool) for tool in tools}

    async def next_move(self, steps: Sequence[v1.Step]) -> list[Call] | str:
        tools = self._coach.choices(steps) if self._coach else list(self._schemas)
        may_answer = not self._coach and (not self._small or _may_stop(steps))
        if self._coach and not tools:
            return steps[-1].result  # Nothing reads a coached answer, and a small model is slow.
        action = await self._choose(steps, tools, may_answer=may_answer or not tools)
        if self._small and _repeats(action, steps):
            # A small model loops. After a success that would write twice; after an error it would never recover.
            if not (others := [name for name in tools if name != action.tool and steps[-1].failed]):
                return steps[-1].result
            action = await self._choose(steps, others, may_answer=may_answer)
        return [Call(action.tool, to_json(action.arguments))] if action.tool else action.answer or ""

    async def _choose(self, steps: Sequence[v1.Step], tools: list[str], *, may_answer: bool) -> Action:
        options = [self._call(name, steps) for name in tools] + [_exactly(answer={"type": "string"})] * may_answer
        return await self._models.chat(
            "solver",
            self._prompt(steps),
            lambda reply: replies.read(content_of(reply), Action),
            schema={"oneOf": options},
        )

    def _call(self, tool: str, steps: Sequence[v1.Step]) -> Schema:
        schema = self._schemas[tool]
        return _exactly(
            tool={"const": tool}, arguments=self._coach.narrow(tool, schema, steps) if self._coach else schema
        )


def _may_stop(steps: Sequence[v1.Step]) -> bool:
    """Not before trying, and not straight after the first error."""
    return bool(steps) and (not steps[-1].failed or sum(step.failed for step in steps) > 1)


def _repeats(action: Action, steps: Sequence[v1.Step]) -> bool:
    same = [step for step in steps if (step.tool, step.arguments_json) == (action.tool, to_json(action.arguments))]
    return any(not step.failed or step is steps[-1] for step in same)


def _exactly(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
