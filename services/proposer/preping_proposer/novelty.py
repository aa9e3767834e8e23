"""Drops repeats before anything is spent on them. Renaming an entity or changing a number makes no new task."""

from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Indel

from preping import v1
from preping.text import particulars, vocabulary, words

_SAME_SHAPE = 0.9


def is_repeat(task: v1.Task, earlier: Sequence[v1.Outcome], *, only_verbatim: bool = False) -> bool:
    wording, shape = _forms(task.instruction)
    tools = set(task.tools)
    for outcome in earlier:
        other_wording, other_shape = _forms(outcome.task.instruction)
        if wording == other_wording:
            return True
        # An impossible task with a real entity in place of the missing one is worth another try.
        comparable = not only_verbatim and outcome.fate not in (v1.FATE_INFEASIBLE, v1.FATE_UNPROVEN)
        alike = tools == set(outcome.task.tools) and Indel.normalized_similarity(shape, other_shape) >= _SAME_SHAPE
        if comparable and (shape == other_shape or alike):
            return True
    return False


@lru_cache(maxsize=16_384)
def _forms(instruction: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its words, and its words with each run of particulars blanked. A name with an underscore may be a tool's."""
    specific = {word for word in particulars(instruction) if "_" not in word}
    shape: list[str] = []
    for word in words(instruction):
        blank = vocabulary(word) <= specific
        if not (blank and shape[-1:] == [""]):
            shape.append("" if blank else word.casefold())
    return tuple(words(instruction.casefold())), tuple(shape)
