"""Measuring, cutting and comparing text."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

# No one tokenizer fits every endpoint. Prose runs near four bytes a token and JSON near three.
BYTES_PER_TOKEN = 3

_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\w)")
_WORD = re.compile(r"\w+(?:[@./'-]\w+)*")

_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_UNPRINTABLE = re.compile(
    # A region's flag is the one honest use of tag characters.
    r"(?P<flag>\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f)"
    # A colour, a title or a link goes whole, or `[31m` would be left in the text.
    r"|\x1b\[[0-9;:?]*[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
    r"|[\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f]"
    r"|[\xad\u200b\u2060-\u2064\ufeff\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e007f]"
)


def printable(text: str) -> str:
    """With no control, direction or hidden characters. Newlines, tabs and the joiners U+200C and U+200D stay."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(r"\g<flag>", _LINE_BREAK.sub("\n", text))


def printable_json(value: Any) -> Any:
    """A JSON value with every string printable, keys included."""
    if isinstance(value, dict):
        return {printable_json(key): printable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [printable_json(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def count_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)


def clip(text: str, limit: int) -> str:
    """The start and the end of a long text, around a marker that says how much is missing."""
    if len(text) <= limit:
        return text
    tail = limit // 5
    return f"{text[: limit - tail]} [… {len(text) - limit:,} characters left out …] {text[len(text) - tail :]}"


def squeeze(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    """One line, cut at a word."""
    line = squeeze(text)
    return line if len(line) <= limit else f"{line[:limit].rsplit(' ', 1)[0]} …"


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def words(text: str) -> list[str]:
    """Words, with an address, a path or a decimal number kept whole."""
    return _WORD.findall(text)


def numbers(text: str) -> list[float]:
    return [float(match.replace(",", "")) for match in _NUMBER.findall(text)]


def is_identifier(word: str) -> bool:
    return bool(re.search(r"[\d_@./]", word))


def particulars(text: str) -> set[str]:
    """What ties a text to specific things: numbers, identifiers, quoted words, and capitals inside a sentence."""
    quoted = {word for match in re.finditer(r"(?<!\w)([\"'`])(.+?)\1(?!\w)", text) for word in words(match[2])}
    named = {word for sentence in re.split(r"[.!?:]\s+", text) for word in words(sentence)[1:] if word[0].isupper()}
    identifiers = {word for word in words(text) if is_identifier(word)}
    return {_canonical(word) for word in quoted | named | identifiers} - {"i", "id", "e.g", "i.e"}


def vocabulary(text: str) -> set[str]:
    """Every word of a text, in the form that `particulars` gives."""
    return {_canonical(word) for word in words(re.sub(r"\\[nrt]", " ", text))}


def mapping(value: Any) -> dict[str, Any]:
    """For JSON that may not have the shape that it should."""
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in a JSON value, with the key that it is under."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, name)
    else:
        yield name, value


def map_strings(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """A JSON value with each string changed. `change` gets the key that the string is under, and the string."""
    if isinstance(value, dict):
        return {key: map_strings(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, name) for item in value]
    return change(name, value) if isinstance(value, str) else value


def _canonical(word: str) -> str:
    word = word.casefold().removesuffix("'s")
    return word.rstrip("0").removesuffix(".") if re.fullmatch(r"\d+\.\d+", word) else word
