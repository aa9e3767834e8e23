"""When two bullets say the same thing, and when one says the opposite of the other.

Only wording is compared. A word swapped for another is a different lesson, unless the two are known alternatives.
The same words in another order may say the opposite, so only a model may call them the same.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from preping import v1
from preping.text import is_identifier, words

_FILLER = frozenset(
    words(
        "a an the is are be been was were it its this that of to in on for with and as at you your please must should "
        "need always make sure remember note so any do does has have when first rather instead than tool argument "
        "parameter field value call calling called use using used pass passed give given take expect expected "
        "provide provided specify specified express expressed accept accepted whole"
    )
)
_NEGATIONS = frozenset(words("no not never without cannot can't don't doesn't isn't won't rather instead"))
_QUALIFIERS = frozenset(words("unless only except"))
_ALTERNATIVES = {
    word: group
    for group in (
        "cent dollar euro",
        "millisecond second minute hour day",
        "byte kilobyte megabyte",
        "uppercase lowercase upper lower",
        "ascending descending",
        "inclusive exclusive",
        "required optional",
        "absolute relative",
        "true false",
        "multiply divide",
    )
    for word in group.split()
}
_MIN_SHARED = 0.7
_REACH_OF_NEGATION = 2
_PAIR = 2


@dataclass(frozen=True)
class _Gist:
    # What it is about: its plain words, the things it names, and the choices it makes.
    topic: frozenset[str]
    names: frozenset[str]
    # What it says: the alternatives that it picks, whether it is negated, and what comes before what.
    picks: frozenset[str]
    negated: bool
    order: tuple[str, ...]
    # Its words as they come, and the one name in backticks, which can move without changing the sense.
    sequence: tuple[str, ...]
    subject: frozenset[str]

    def shares_topic(self, other: "_Gist") -> bool:
        if self.names != other.names or not (self.topic <= other.topic or other.topic <= self.topic):
            return False
        short, long = sorted((self.topic | self.names, other.topic | other.names), key=len)
        return bool(short) and len(short) >= _MIN_SHARED * len(long)

    def agrees(self, other: "_Gist") -> bool:
        same_order = self.order == other.order or not (self.order and other.order)
        return same_order and (self.picks, self.negated) == (other.picks, other.negated) and self._runs_like(other)

    def _runs_like(self, other: "_Gist") -> bool:
        shared, subject = {*self.sequence} & {*other.sequence}, self.subject | other.subject
        named = {word for word in shared if _is_name(word) or word in _ALTERNATIVES}
        return all(
            [word for word in self.sequence if word in kind] == [word for word in other.sequence if word in kind]
            for kind in (named, shared - subject if len(subject) == 1 and len(shared) > _PAIR else shared)
        )


def same_lesson(first: v1.Bullet, second: v1.Bullet) -> bool:
    if first.subject and second.subject:
        return first.subject == second.subject
    one, other = _gist(first.content), _gist(second.content)
    return first.content == second.content or (
        one.shares_topic(other) and _same_tools(first, second) and one.agrees(other)
    )


def contradicts(first: v1.Bullet, second: v1.Bullet) -> bool:
    one, other = _gist(first.content), _gist(second.content)
    if not one.shares_topic(other) or first.recipe.steps or second.recipe.steps:
        return False
    return _same_tools(first, second) and not one.agrees(other)


def _same_tools(first: v1.Bullet, second: v1.Bullet) -> bool:
    return not (first.tools and second.tools) or not set(first.tools).isdisjoint(second.tools)


@lru_cache(maxsize=16_384)
def _gist(content: str) -> _Gist:
    text = [word if _is_name(word) or word in _FILLER else word.removesuffix("s") for word in words(content.casefold())]
    text = [word for word in text if word not in _FILLER or word in _NEGATIONS]
    picks: set[str] = set()
    refused: set[str] = set()
    spent: set[int] = set()
    for place, word in enumerate(text):
        if word in _ALTERNATIVES:
            near = [at for at in range(max(0, place - _REACH_OF_NEGATION), place) if text[at] in _NEGATIONS]
            (refused if near else picks).add(word)
            spent.update(near)
    # "Cents, not dollars" says no more than "cents".
    chosen = {_ALTERNATIVES[word] for word in picks}
    picks |= {f"not {word}" for word in refused if _ALTERNATIVES[word] not in chosen}
    negations = sum(word in _NEGATIONS for place, word in enumerate(text) if place not in spent)
    plain = [word for word in text if word not in _NEGATIONS]
    return _Gist(
        topic=frozenset(
            word for word in plain if not _is_name(word) and word not in (*_ALTERNATIVES, "before", "after")
        ),
        names=frozenset(_ALTERNATIVES.get(word, word) for word in plain if _is_name(word) or word in _ALTERNATIVES),
        picks=frozenset(picks),
        negated=bool(negations % 2),
        order=_order(plain),
        sequence=tuple(dict.fromkeys(word for word in plain if word not in refused)),
        subject=frozenset(re.findall(r"`([a-z_]+)`", content)) - _ALTERNATIVES.keys(),
    )


def _order(text: list[str]) -> tuple[str, ...]:
    """Where it says that one thing comes before another: the earlier thing."""
    place = next((place for place, word in enumerate(text) if word in ("before", "after")), None)
    if place is None or len(text) < 3:
        return ()
    head, tail = text[:place], text[place + 1 :]
    if not head:  # "Before A, do B."
        head, tail = tail[-1:], tail[:-1]
    earlier = head if text[place] == "before" else tail
    return tuple([word for word in earlier if _is_name(word)][:1] or earlier[:1])


def _is_name(word: str) -> bool:
    return word in _QUALIFIERS or is_identifier(word)
