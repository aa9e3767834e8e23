"""Text as the terms that search compares."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from Stemmer import Stemmer

from preping.text import words

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PIECE = re.compile(rf"([{_UNSPACED}]+)|[^\W\d_{_UNSPACED}]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_STOP = frozenset(
    words(
        "a an and are as at be by can do for from has have how i if in into is it its me my of on or our please s so "
        "that the their then this to was we what when which with you your"
    )
)


def terms(text: str) -> list[str]:
    """Stems, with identifiers split and accents folded. A script with no spaces gives pairs of characters."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = []
    for piece in _PIECE.finditer(_CAMEL_HUMP.sub(" ", plain).casefold()):
        if run := piece[1]:
            found += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
        elif piece[0] not in _STOP:
            found.append(_stem(piece[0]))
    return found


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))  # A stemmer cannot be shared between threads.


def synonyms(term: str) -> frozenset[str]:
    return _synonyms().get(term, frozenset())


@cache
def _synonyms() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for line in Path(__file__).with_name("synonyms.txt").read_text(encoding="utf-8").splitlines()[1:]:
        for term in (group := frozenset(terms(line))):
            table[term] = table.get(term, frozenset()) | group
    return table
