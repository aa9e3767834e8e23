"""Tool documentation as prompts show it, and groups of related tools for when it does not all fit."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from preping import v1
from preping.errors import InvalidRequestError
from preping.text import count_tokens, shorten, squeeze, to_json

# The most functions that OpenAI's API takes in one request.
MAX_GROUP = 128

_MAX_DESCRIPTION = 1500
_MAX_NESTING = 3
_LARGE_DOCS_TOKENS = 8000
_REFERENCE = re.compile(r"(?:^|[_-])(?i:id|key|number|code|ref)s?$|[a-z](?:I[dD]|Key|Number|Code|Ref)s?$")


def arguments_of(step: v1.Step) -> dict[str, Any]:
    return {} if step.refused else {**json.loads(step.arguments_json or "{}")}


def tools_called(steps: Iterable[v1.Step]) -> list[str]:
    return [tool for step in steps if not step.refused for tool in step.reached or [step.tool]]


def check_steps(steps: Iterable[v1.Step]) -> None:
    """For steps that come from outside the solver."""
    for place, step in enumerate(steps, start=1):
        try:
            arguments_of(step)
        except (ValueError, TypeError, RecursionError):
            raise InvalidRequestError(f"arguments_json of step {place} is not a JSON object.") from None


def render_call(step: v1.Step) -> str:
    if step.refused:
        return f"{step.tool}({step.arguments_json})"
    return f"{step.tool}({', '.join(f'{name}={to_json(value)}' for name, value in arguments_of(step).items())})"


def schema_of(tool: v1.Tool) -> dict[str, Any]:
    return dict(json.loads(tool.parameters_json or "{}") or {})


def render_tool(tool: v1.Tool, *, brief: bool = False) -> str:
    return _render_tool(tool.name, tool.description, tool.parameters_json, brief)


def render_schema(tool: v1.Tool) -> str:
    """Whole, but for the titles that generators make from the names."""
    return json.dumps(_untitled(schema_of(tool)), ensure_ascii=False, separators=(",", ":"))


def group_around(
    seeds: Iterable[str], tools: Sequence[v1.Tool], budget: int, *, brief: bool = False, about: str = ""
) -> list[v1.Tool]:
    """All the tools if their docs fit the token budget; otherwise the seeds and those closest to them or `about`."""
    sizes = {tool.name: count_tokens(render_tool(tool, brief=brief)) for tool in tools}
    if len(tools) <= MAX_GROUP and sum(sizes.values()) <= budget:
        return list(tools)
    terms = {tool.name: _terms(tool.name, tool.parameters_json) for tool in tools}
    spread = Counter(term for own in terms.values() for term in own)
    first = [name for name in dict.fromkeys(seeds) if name in terms]
    wanted = {term for name in first for term in terms[name]} | terms_in(about)
    # A term that few tools share says more than one that all of them do.
    related = sorted(terms, key=lambda name: -sum(1 / spread[term] for term in sorted(terms[name] & wanted)))
    chosen: set[str] = set()
    for name in dict.fromkeys(first + related):
        if len(chosen) < MAX_GROUP and (sizes[name] <= budget or not chosen):
            chosen.add(name)
            budget -= sizes[name]
    return [tool for tool in tools if tool.name in chosen]


def documented(seeds: Iterable[str], tools: Sequence[v1.Tool], budget: int) -> list[v1.Tool]:
    """The tools whose whole docs a prompt shows, which take about twice the room of their lines."""
    return group_around(seeds, tools, budget // 2)


def docs_tokens(tools: Iterable[v1.Tool]) -> int:
    return sum(count_tokens(tool.description + render_schema(tool)) for tool in tools)


def in_detail(subjects: Iterable[str], tools: Sequence[v1.Tool]) -> set[str]:
    """Those whose schemas a study reads whole. On a large server, the others' descriptions and arguments are enough."""
    return set(subjects) if docs_tokens(tools) > _LARGE_DOCS_TOKENS else {tool.name for tool in tools}


def digest(tool: v1.Tool) -> v1.ToolDigest:
    meaning = json.dumps([tool.description, schema_of(tool), tool.read_only], sort_keys=True)
    fingerprint = hashlib.sha256(meaning.encode()).hexdigest()[:16]
    return v1.ToolDigest(name=tool.name, fingerprint=fingerprint, summary=shorten(tool.description, 160))


def fingerprint(tools: Iterable[v1.Tool]) -> str:
    return hashlib.sha256(repr(sorted((tool.name, digest(tool).fingerprint) for tool in tools)).encode()).hexdigest()[
        :16
    ]


def terms_in(names: str) -> frozenset[str]:
    """The singular, lower-case parts of names such as `list_orders` and `orderId`."""
    return frozenset(term.lower().removesuffix("s") for term in re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", names))


def required_of(tool: v1.Tool) -> list[str]:
    return list(schema_of(tool).get("required", ()))


def is_reference(parameter: str) -> bool:
    """Whether its name says that it points at a thing, as `order_id` and `issueKey` do."""
    return bool(_REFERENCE.search(parameter))


def learn_reset(toolset: v1.Toolset, reset: v1.Reset.ValueType) -> None:
    """Adds what episodes have shown to what the configuration says."""
    toolset.reset = max(toolset.reset, reset)
    toolset.resets &= toolset.reset != v1.RESET_LEAKS


def may_repeat_writes(toolset: v1.Toolset) -> bool:
    return toolset.resets and toolset.reset in (v1.RESET_DECLARED, v1.RESET_OBSERVED)


def writers_in(toolset: v1.Toolset) -> set[str]:
    return {tool.name for tool in toolset.tools if not tool.read_only}


def _untitled(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_untitled, node))
    if not isinstance(node, dict):
        return node
    return {key: _untitled(value) for key, value in node.items() if key != "title" or not isinstance(value, str)}


@lru_cache(maxsize=4096)
def _terms(name: str, parameters_json: str) -> frozenset[str]:
    return terms_in(" ".join([name, *json.loads(parameters_json or "{}").get("properties", {})]))


@lru_cache(maxsize=4096)
def _render_tool(name: str, description: str, parameters_json: str, brief: bool) -> str:
    schema = json.loads(parameters_json or "{}")
    head = f"{name}({_render_fields(schema, schema, 0)})"
    if brief:
        return f"{head}: {shorten(description, 160)}" if description else head
    notes = [
        f"\n    {field}: {shorten(spec['description'], 300)}"
        for field, spec in schema.get("properties", {}).items()
        if isinstance(spec, dict) and spec.get("description")
    ]
    return head + (f": {shorten(description, _MAX_DESCRIPTION)}" if description else "") + "".join(notes)


def _render_fields(schema: dict[str, Any], root: dict[str, Any], depth: int) -> str:
    required = schema.get("required", [])
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_render_type(spec, root, depth + 1)}"
        for name, spec in schema.get("properties", {}).items()
    )


def _render_type(spec: Any, root: dict[str, Any], depth: int) -> str:
    if not isinstance(spec, dict) or depth > _MAX_NESTING:
        return "any"
    if "$ref" in spec:
        definitions = root.get("$defs", {}) | root.get("definitions", {})
        return _render_type(definitions.get(spec["$ref"].rpartition("/")[2]), root, depth + 1)
    if "enum" in spec:
        return shorten(" | ".join(map(to_json, spec["enum"])), 200)
    if options := spec.get("anyOf") or spec.get("oneOf"):
        return " | ".join(_render_type(option, root, depth) for option in options if option != {"type": "null"})
    if "properties" in spec:
        return f"{{{_render_fields(spec, root, depth)}}}"
    if spec.get("type") == "array":
        return f"[{_render_type(spec.get('items'), root, depth)}]"
    kind = spec.get("type", "any")
    return squeeze(" | ".join(map(str, kind)) if isinstance(kind, list) else str(kind))
