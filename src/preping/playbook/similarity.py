"""When two bullets say the same thing."""

from functools import lru_cache

from rapidfuzz.distance import LCSseq

from preping import v1
from preping.text import is_identifier, words

_FILLER = frozenset(
    words(
        "a an the is are be been was were it its this that of to in on for with and you your please must should need "
        "needs always make sure remember note so any"
    )
)
_NEGATIONS = frozenset(words("no not never without cannot can't don't doesn't isn't won't unless only except"))
_MIN_SHARED = 0.8


def same_lesson(first: v1.Bullet, second: v1.Bullet) -> bool:
    """True if one is the other plus a few words.

    One swapped word can reverse a lesson ("cents", "dollars"), so a substitution never counts as a repeat.
    """
    if first.subject and second.subject:
        return first.subject == second.subject
    short, long = sorted((_gist(first.content), _gist(second.content)), key=len)
    if not short:
        return first.content == second.content
    if len(short) < _MIN_SHARED * len(long) or _anchors(short) != _anchors(long):
        return False
    return LCSseq.similarity(short, long) == len(short)


@lru_cache(maxsize=8192)
def _gist(content: str) -> tuple[str, ...]:
    kept = (word for word in words(content.casefold()) if word not in _FILLER)
    return tuple(word if _is_anchor(word) else word.removesuffix("s") for word in kept)


def _anchors(gist: tuple[str, ...]) -> list[str]:
    return [word for word in gist if _is_anchor(word)]


def _is_anchor(word: str) -> bool:
    return word in _NEGATIONS or is_identifier(word)
