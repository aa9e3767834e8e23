"""A tool's argument schema, reshaped so that every endpoint accepts it."""

from typing import Any

from preping import v1
from preping.models.replies import Schema
from preping.tools import schema_of

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_DEFINITIONS = ("$defs", "definitions", "$schema", "$id")
_MAX_REFERENCES = 200


def object_schema(tool: v1.Tool) -> Schema:
    """A plain object with no references. It may admit more than the original; the tool still checks its input."""
    root = schema_of(tool)
    schema: Schema = _Inliner(root).inline(root, ())
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    for keyword in _ALTERNATIVES:
        for option in (each for each in schema.pop(keyword, []) if isinstance(each, dict)):
            properties = option.get("properties", {}) | properties
            required += option.get("required", []) if keyword == "allOf" else []
    return schema | {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}


def takes_an_object(tool: v1.Tool) -> bool:
    schema = schema_of(tool)
    options = schema.get("anyOf") or schema.get("oneOf") or [{}]
    return _may_be_object(schema) and any(map(_may_be_object, options))


def _may_be_object(schema: Any) -> bool:
    return not isinstance(schema, dict) or "object" in (schema.get("type") or "object")


class _Inliner:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._references_left = _MAX_REFERENCES

    def inline(self, node: Any, trail: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self.inline(item, trail) for item in node]
        if not isinstance(node, dict):
            return node
        rest = {
            key: self._inline_fields(value, trail) if key == "properties" else self.inline(value, trail)
            for key, value in node.items()
            if key not in ("$ref", *_DEFINITIONS)
        }
        reference = node.get("$ref")
        if not isinstance(reference, str) or reference in trail or self._references_left <= 0:
            return rest
        self._references_left -= 1
        return self.inline(self._target(reference), (*trail, reference)) | rest

    def _inline_fields(self, fields: Any, trail: tuple[str, ...]) -> Schema:
        return {name: self.inline(spec, trail) for name, spec in fields.items()} if isinstance(fields, dict) else {}

    def _target(self, reference: str) -> Schema:
        node: Any = self._root if reference.startswith("#") else None
        for part in reference.split("/")[1:]:
            node = node.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node if isinstance(node, dict) else {}
