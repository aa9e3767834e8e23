"""Messages finish in any order. A partition's offset may be committed only up to the first unfinished one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable


class Offsets:
    def __init__(self) -> None:
        self._unfinished: dict[Hashable, Counter[int]] = defaultdict(Counter)
        self._next: dict[Hashable, int] = {}

    def begin(self, partition: Hashable, offset: int) -> None:
        self._unfinished[partition][offset] += 1
        self._next[partition] = offset + 1

    def finish(self, partition: Hashable, offset: int) -> None:
        unfinished = self._unfinished[partition]
        unfinished[offset] -= 1
        if not unfinished[offset]:
            del unfinished[offset]

    @property
    def in_progress(self) -> int:
        return sum(map(len, self._unfinished.values()))

    def committable(self, assigned: Collection[Hashable]) -> dict[Hashable, int]:
        # A partition that has moved to another member is that member's to commit.
        self._next = {partition: offset for partition, offset in self._next.items() if partition in assigned}
        return {partition: min([offset, *self._unfinished[partition]]) for partition, offset in self._next.items()}
