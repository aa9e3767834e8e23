"""JSON Schemas of what `to_plain` makes of messages. They come from the contracts, so they follow them."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

Schema = dict[str, Any]

_SCALARS = {
    FieldDescriptor.CPPTYPE_BOOL: "boolean",
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_FLOAT: "number",
    FieldDescriptor.CPPTYPE_STRING: "string",
}


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def object_of(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def schemas_of(*messages: type[Message]) -> dict[str, Schema]:
    """By name, for these messages and all that they hold."""
    schemas: dict[str, Schema] = {}
    waiting: list[Any] = [message.DESCRIPTOR for message in messages]
    while waiting:
        if (message := waiting.pop()).name not in schemas:
            schemas[message.name] = object_of({field.name: _field(field, waiting) for field in message.fields})
    return schemas


def _field(field: Any, waiting: list[Any]) -> Schema:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return {"type": "object", "additionalProperties": _value(field.message_type.fields_by_name["value"], waiting)}
    value = _value(field, waiting)
    if field.is_repeated:
        return {"type": "array", "items": value}
    return {"anyOf": [value, {"type": "null"}]} if field.has_presence else value


def _value(field: Any, waiting: list[Any]) -> Schema:
    if field.enum_type:
        unspecified, *names = (value.name for value in field.enum_type.values)
        examples = [name.removeprefix(unspecified.removesuffix("UNSPECIFIED")).lower() for name in names]
        # Not an `enum`, or a generated client would refuse a value that a later release adds.
        return {"type": ["string", "null"], "examples": examples}
    if not (message := field.message_type):
        return {"type": _SCALARS.get(field.cpp_type, "integer")}
    if message.full_name.startswith("google.protobuf."):
        return {"type": "string", "format": "date-time"} if message.name == "Timestamp" else {}
    waiting.append(message)
    return reference(message.name)
