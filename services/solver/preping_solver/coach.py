"""Steers a small model through a practice task, by narrowing which tool it may call next.

Left alone it wanders after the first error, and practice never reaches the success that a recipe needs. The model still
writes the arguments. Trials and evaluations are never coached.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from preping import v1
from preping.models.replies import Schema
from preping.text import leaves, vocabulary
from preping.tools import ambient_arguments, arguments_of, required_of, terms_in

_VAGUE_TERMS = frozenset({"id", "name", "path"})


@dataclass(frozen=True)
class Coach:
    target: str
    others: Sequence[v1.Tool]
    seen: Sequence[v1.Step]
    ambient: Mapping[str, Any]

    @classmethod
    def of(cls, task: v1.Task, tools: Sequence[v1.Tool], survey: v1.Survey) -> Self | None:
        if len(task.tools) != 1 or task.tools[0] not in (tool.name for tool in tools):
            return None
        return cls(
            task.tools[0],
            [tool for tool in tools if tool.name != task.tools[0]],
            survey.steps,
            ambient_arguments(survey),
        )

    def choices(self, steps: Sequence[v1.Step]) -> list[str]:
        """The tools that may come next. None means that it is time to answer."""
        tries = [step for step in steps if step.tool == self.target]
        if tries and not tries[-1].failed:
            return []
        if not tries or not steps[-1].failed:
            return [self.target]
        untried = [tool for tool in self.others if tool.name not in (step.tool for step in steps)]
        if suggested := [tool.name for tool in untried if tool.name.casefold() in vocabulary(tries[-1].result)]:
            return suggested
        if rejected := _rejected_parameters(tries[-1]):
            looked_up_in_vain = len(tries) > 1 and tries[-1] == tries[-2]
            return [] if looked_up_in_vain else self._lookups(rejected, untried)
        # No value is named, so either some state is at fault or the error says how to write the call.
        return [tool.name for tool in untried if not tool.read_only] + [self.target] * (len(tries) == 1)

    def narrow(self, tool: str, schema: Schema, steps: Sequence[v1.Step]) -> Schema:
        """A small model fills optional arguments with junk, so after an error it goes without them."""
        fields = schema["properties"]
        if schema["required"] and any(step.tool == tool and step.failed for step in steps):
            fields = {name: spec for name, spec in fields.items() if name in schema["required"]}
        known = {name: {"const": value} for name, value in self.ambient.items() if name in fields}
        return schema | {"properties": fields | known}

    def _lookups(self, parameters: set[str], tools: Sequence[v1.Tool]) -> list[str]:
        """Read tools that may give a valid value: by their name, or else by what the survey saw them return."""
        readers = [tool.name for tool in tools if tool.read_only and not parameters & set(required_of(tool))]
        wanted = terms_in(" ".join(parameters)) - _VAGUE_TERMS
        named = [name for name in readers if wanted & terms_in(name)]
        showing = [step.tool for step in self.seen if step.tool in readers and wanted & terms_in(step.result)]
        return named or showing or readers


def _rejected_parameters(step: v1.Step) -> set[str]:
    """Those whose values the error repeats."""
    said = vocabulary(step.result)
    return {name for name, value in leaves(arguments_of(step)) if (own := vocabulary(str(value))) and own <= said}
