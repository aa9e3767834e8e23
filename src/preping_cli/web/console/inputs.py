"""Reads queries and forms."""

from collections.abc import Collection, Mapping

from starlette.requests import Request

from preping.errors import InvalidRequestError
from preping_cli.flags import MAX_INT32


async def typed_in(request: Request) -> dict[str, str]:
    """Empty for a page that is only being read."""
    return {key: str(value) for key, value in (await request.form()).items()} if request.method == "POST" else {}


def number(values: Mapping[str, str], key: str, default: int | None = 0) -> int:
    """With no default, it has to be there."""
    if not (text := values.get(key, "").strip()) and default is not None:
        return default
    if not (text.isdecimal() and len(text) <= 10 and int(text) <= MAX_INT32):
        raise InvalidRequestError(f"'{key}' takes a whole number up to {MAX_INT32:,}, and not {text[:40]!r}.")
    return int(text)


def choice(values: Mapping[str, str], key: str, choices: Collection[str], default: str = "") -> str:
    if (text := values.get(key) or default) not in choices:
        raise InvalidRequestError(f"'{key}' is one of {', '.join(choices)}, and not {text[:40]!r}.")
    return text


def expected_live(typed: Mapping[str, str]) -> int:
    """The version that was live when the person looked. No change is made without it."""
    return number(typed, "expected_live", None)


def matches(query: str, *texts: str) -> bool:
    whole = " ".join(texts).casefold()
    return all(word in whole for word in query.casefold().split())
