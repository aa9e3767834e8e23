"""Rules that code can read off a replay. They are worded here, because no model is needed to make them true."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from preping import v1
from preping.text import leaves, shorten, to_json
from preping.tools import arguments_of, schema_of
from preping_curator.measuring import Replay
from preping_curator.recipes import MAX_TITLE, Reduction, supplied

_NEXT_PAGE = re.compile(r"next|cursor|continuation", re.IGNORECASE)
_PAGE_PARAMETER = re.compile(r"page(?!_?size)|cursor|offset|after|token", re.IGNORECASE)
_REFERENCE = re.compile(r"(?:^|[_-])(?i:id|key|number|code|ref)s?$|[a-z](?:I[dD]|Key|Number|Code|Ref)s?$")
_ERROR_PREAMBLE = re.compile(r"^Error executing tool \S+: ")


async def findings(replay: Replay, reduction: Reduction, task: v1.Task, tools: Sequence[v1.Tool]) -> list[v1.Bullet]:
    found = [*_preconditions(reduction), *_units(reduction), *_rejections(reduction), *_lookups(reduction, task)]
    found += _shapes(reduction)
    for length in range(1, len(reduction.steps) + 1):
        found += await _paging(replay, reduction.steps[:length], tools)
    return found


def _preconditions(reduction: Reduction) -> Iterator[v1.Bullet]:
    for first, failed in reduction.preconditions:
        if first.tool != failed.tool:
            error = _quote(failed.result)
            content = f"If `{failed.tool}` fails with {error}, `{first.tool}` has to be called before it."
            if not arguments_of(first):
                content = f"Call `{first.tool}` before `{failed.tool}`, or it fails with {error}."
            yield _bullet(v1.SECTION_PITFALLS, content, "precondition", first.tool, failed.tool)


def _units(reduction: Reduction) -> Iterator[v1.Bullet]:
    goal = reduction.steps[-1]
    for name, factor in reduction.rescaled.items():
        rule = f"multiply by {factor:g}" if factor > 1 else f"divide by {1 / factor:.4g}"
        content = (
            f"`{goal.tool}` takes `{name}` in another unit than it reports, so {rule} first: "
            f"{name}={arguments_of(goal)[name]} gave {_quote(goal.result)}."
        )
        yield _bullet(v1.SECTION_PITFALLS, content, f"unit {name}", goal.tool)


def _rejections(reduction: Reduction) -> Iterator[v1.Bullet]:
    goal = reduction.steps[-1]
    for name, failure in reduction.rejected.items():
        right, wrong = (
            f"with {name}={shorten(to_json(arguments[name]), 60)}" if name in arguments else f"without `{name}`"
            for arguments in map(arguments_of, (goal, failure))
        )
        content = f"`{goal.tool}` works {right}, but {wrong} it fails with {_quote(failure.result)}."
        yield _bullet(v1.SECTION_PITFALLS, content, f"rejection {name}", goal.tool)


def _lookups(reduction: Reduction, task: v1.Task) -> Iterator[v1.Bullet]:
    *earlier, goal = reduction.steps
    for supplier in earlier:
        for name in supplied(supplier, goal, task) if supplier.tool != goal.tool else ():
            if not _may_be_chance(name, supplier, goal):
                content = f"Get `{name}` for `{goal.tool}` from the result of `{supplier.tool}`; do not guess it."
                yield _bullet(v1.SECTION_STRATEGIES, content, f"lookup {name}", supplier.tool, goal.tool)


def _may_be_chance(name: str, supplier: v1.Step, goal: v1.Step) -> bool:
    """An amount can equal any number in a result. A number that was looked up is named as a reference, or there."""
    is_number = any(key == name and str(value).isdecimal() for key, value in leaves(arguments_of(goal)))
    return is_number and not _REFERENCE.search(name) and name.lower() not in supplier.result.lower()


def _shapes(reduction: Reduction) -> Iterator[v1.Bullet]:
    for step in reduction.steps:
        shown_by_the_recipe = step is reduction.steps[-1] and len(step.result) <= MAX_TITLE
        if (fields := _fields(step)) and not shown_by_the_recipe:
            content = f"`{step.tool}` returns JSON like {shorten(_shape(fields), 300)}."
            yield _bullet(v1.SECTION_APIS, content, "shape", step.tool)


async def _paging(replay: Replay, steps: Sequence[v1.Step], tools: Sequence[v1.Tool]) -> list[v1.Bullet]:
    *before, goal = steps
    parameters: dict[str, Any] = next(
        (schema_of(tool).get("properties", {}) for tool in tools if tool.name == goal.tool), {}
    )
    parameter = next(filter(_PAGE_PARAMETER.search, parameters), None)
    fields = _fields(goal)
    pointer = next((key for key, value in fields.items() if _NEXT_PAGE.search(key) and type(value) in (int, str)), None)
    if not parameter or not pointer:
        return []
    arguments = arguments_of(goal) | {parameter: fields[pointer]}
    following = (await replay([*before, v1.Step(tool=goal.tool, arguments_json=to_json(arguments))]))[-1]
    if following.failed or following.result == goal.result:
        return []
    content = f"`{goal.tool}` returns one page at a time. While its result has `{pointer}`, pass that as `{parameter}`."
    return [_bullet(v1.SECTION_PITFALLS, content, "paging", goal.tool)]


def _fields(step: v1.Step) -> dict[str, Any]:
    try:
        value = json.loads(step.result)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _shape(value: Any) -> str:
    if isinstance(value, list):
        return f"[{_shape(value[0]) if value else ''}]"
    if not isinstance(value, dict):
        return ""
    return "{" + ", ".join(f"{key}: {inner}" if (inner := _shape(item)) else key for key, item in value.items()) + "}"


def _quote(result: str) -> str:
    return to_json(shorten(_ERROR_PREAMBLE.sub("", result), 100).rstrip("."))


def _bullet(section: v1.Section.ValueType, content: str, kind: str, *tools: str) -> v1.Bullet:
    return v1.Bullet(section=section, content=content, tools=tools, subject=" ".join([kind, *tools]))
