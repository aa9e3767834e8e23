"""BM25 over a list of texts.

It is plain Python to keep the client light. SQLite's FTS5 is slower, and all but ignores a term that half of the texts
have, as many do in a short playbook.
"""

import math
from collections import Counter, defaultdict

from preping.playbook.terms import synonyms, terms

_K1, _B = 1.5, 0.75
_SYNONYM_WEIGHT = 0.6


class Index:
    """It never changes once built, so threads may share one."""

    def __init__(self, texts: list[str]) -> None:
        documents = [terms(text) for text in texts]
        mean_length = sum(map(len, documents)) / max(1, len(documents))
        counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for place, document in enumerate(documents):
            for term, count in Counter(document).items():
                counts[term][place] = count
        self._weights: dict[str, dict[int, float]] = {}
        for term, found in counts.items():
            rarity = math.log(1 + (len(documents) - len(found) + 0.5) / (len(found) + 0.5))
            self._weights[term] = {
                place: rarity * count / (count + _K1 * (1 - _B + _B * len(documents[place]) / mean_length))
                for place, count in found.items()
            }

    def scores(self, wanted: list[str]) -> dict[int, float]:
        """By the place of each text that matches. A term counts once: as it is, or for less as its best synonym."""
        total: defaultdict[int, float] = defaultdict(float)
        asked = set(wanted)
        for term in wanted:
            best = dict(self._weights.get(term, {}))
            for other in synonyms(term) - asked:
                for place, weight in self._weights.get(other, {}).items():
                    if (lesser := _SYNONYM_WEIGHT * weight) > best.get(place, 0):
                        best[place] = lesser
            for place, weight in best.items():
                total[place] += weight
        return total
