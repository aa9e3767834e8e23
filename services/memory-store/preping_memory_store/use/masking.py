"""What the store may keep of a lead."""

import json
import re

from preping import credentials, v1
from preping.text import clip, leaves, map_strings, printable, printable_json, to_json

_NAME = re.compile(r"[A-Za-z_$][A-Za-z0-9_-]{0,39}")
_MEMBER = re.compile(r'"([\w-]{1,80})"\s*:\s*"((?:[^"\\]|\\.)*)')
_MAX_NAMES = 20
_MAX_READ = 20_000
_MAX_KEPT = 1000
# A shorter value would match ordinary words of an error.
_MIN_SECRET = 4
_MAX_SECRETS = 20


def cleaned(lead: v1.Lead, details: bool) -> v1.Lead:
    names = {name for name in lead.arguments if _NAME.fullmatch(name) and not credentials.find(name)}
    kept = v1.Lead(tool=lead.tool, arguments=sorted(names)[:_MAX_NAMES], count=lead.count)
    if details:
        arguments, secrets = _masked_arguments(lead.arguments_json)
        # Hidden characters go first, or one could split a credential and so save it from masking.
        error = printable(lead.error[:_MAX_READ])
        for secret in secrets:
            error = error.replace(secret, credentials.HIDDEN)[:_MAX_READ]
        kept.arguments_json, kept.error = clip(arguments, _MAX_KEPT), clip(_hidden(error), _MAX_KEPT)
    return kept


def without_details(lead: v1.Lead) -> v1.Lead:
    return v1.Lead(tool=lead.tool, arguments=lead.arguments, count=lead.count)


def _masked_arguments(text: str) -> tuple[str, list[str]]:
    """Also gives the values that only their names mark as secret, since an error may repeat them."""
    try:
        values = printable_json(json.loads(text[:_MAX_READ]))
        masked = credentials.hide(to_json(map_strings(values, _masked_value)))
        secrets = {str(value) for name, value in leaves(values) if credentials.SECRET_NAME.search(name)}
    except (ValueError, RecursionError):  # Most often, it was cut short.
        text = printable(text[:_MAX_READ])
        masked = _hidden(_MEMBER.sub(lambda each: f'"{each[1]}": "{_masked_value(each[1], each[2])}', text))
        secrets = {value for name, value in _MEMBER.findall(text) if credentials.SECRET_NAME.search(name)}
    return masked, sorted((each for each in secrets if len(each) >= _MIN_SECRET), key=len, reverse=True)[:_MAX_SECRETS]


def _masked_value(name: str, value: str) -> str:
    return credentials.HIDDEN if credentials.SECRET_NAME.search(name) else _hidden(value)


def _hidden(text: str) -> str:
    """In quoted JSON, the letter of an escape such as a line break would pass for the start of a credential's word."""
    return "".join(map(credentials.hide, re.split(r"(\\[nrt])", credentials.hide(text))))
