"""What an error says about how to write the call, as constraints on its arguments. A small model does not read it."""

import re
from typing import Any

from preping import v1
from preping.models.replies import Schema
from preping.text import words
from preping.tools import arguments_of

_CHOICES = re.compile(
    r"\b(?:one of|expected|must be|should be|allowed|valid|supported|use)(?: \w+s)?(?: are| is)?:?\s*[\[({]?"
    r"(['\"]?[\w-]+['\"]?(?:(?:,? or |, ?| ?[|/] ?)['\"]?[\w-]+['\"]?)+)",
    re.IGNORECASE,
)
_MASK = re.compile(r"\b(?:YYYY|YY|MM|DD|HH)(?:[-/.: T]?(?:YYYY|YY|MM|DD|HH|SS|mm|ss))+\b")


def constraints(failure: v1.Step, fields: dict[str, Schema]) -> dict[str, Schema]:
    """By parameter. One that the error asks for and that was not passed has its own schema."""
    arguments, said = arguments_of(failure), words(failure.result.replace(failure.tool, ""))
    named = [name for name in fields if name in said]
    found = {name: fields[name] for name in named if name not in arguments}
    texts = {name: value for name, value in arguments.items() if isinstance(value, str) and name in fields}
    if (name := _at_fault(texts, named, said)) and (form := _form(failure.result, texts[name])):
        found[name] = {"type": "string", **form}
    return found


def _at_fault(texts: dict[str, str], named: list[str], said: list[str]) -> str | None:
    """The one that the error names or quotes, or else the last that is no id."""
    lowered = [word.casefold() for word in said]
    meant = [name for name, value in texts.items() if name in named or value.casefold() in lowered]
    return next(reversed(meant or [name for name in texts if not name.lower().endswith("id")]), None)


def _form(error: str, value: str) -> dict[str, Any]:
    if mask := _MASK.search(error):
        pattern = f"^{re.sub('[YMDHSms]', '[0-9]', mask[0].replace('.', '[.]'))}$"
        return {} if re.match(pattern, value) else {"pattern": pattern}
    listed = _CHOICES.search(error)
    choices = [word for word in re.findall(r"[\w-]+", listed[1]) if word != "or"] if listed else []
    respelt = [word for word in choices if word.casefold() == value.casefold()]
    return {"enum": respelt or choices} if choices and value not in choices else {}
