"""Chooses the bullets that matter for one task, within a token budget. No model is involved."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from preping import v1
from preping.errors import InvalidRequestError
from preping.playbook.index import Index
from preping.playbook.render import bullet_tokens, shared_tokens, title_tokens
from preping.playbook.size import strength, support
from preping.playbook.terms import terms

MAX_QUERY_CHARACTERS = 20_000
# How much a bullet gains from the best match among its tools. It brings in rules that share no word with the task.
_TOOL_WEIGHT = 1.0


class Selector:
    """Indexes a playbook once, for many tasks."""

    def __init__(self, playbook: v1.Playbook) -> None:
        self._header = v1.Playbook(
            name=playbook.name,
            version=playbook.version,
            run_id=playbook.run_id,
            experiment=playbook.experiment,
            by_tool=playbook.by_tool,
        )
        self._bullets = list(playbook.bullets)
        self._sizes = [bullet_tokens(bullet) for bullet in self._bullets]
        self._shared = [shared_tokens(bullet, playbook.by_tool) for bullet in self._bullets]
        self._sections = [bullet.section for bullet in self._bullets]
        self._tools = [frozenset(bullet.tools) for bullet in self._bullets]
        self._pinned = {place for place, bullet in enumerate(self._bullets) if bullet.pinned}
        self._general = {place for place, tools in enumerate(self._tools) if not tools}
        merits = [(strength(bullet), support(bullet)) for bullet in self._bullets]
        self._by_merit = sorted(range(len(merits)), key=merits.__getitem__, reverse=True)
        self._by_bullet = Index([f"{bullet.content} {bullet.recipe.request}" for bullet in self._bullets])

        about: dict[str, list[int]] = defaultdict(list)
        for place, bullet in enumerate(self._bullets):
            # A recipe's earlier calls only serve its last.
            for tool in [bullet.recipe.steps[-1].tool] if bullet.recipe.steps else bullet.tools:
                about[tool].append(place)
        summaries = {tool.name: tool.summary for tool in playbook.tools}
        self._by_tool = Index([f"{tool} {tool} {summaries.get(tool, '')}" for tool in about])
        self._about_tool = list(about.values())

    def select(self, query: str = "", tools: Collection[str] = (), max_tokens: int = 0) -> v1.Playbook:
        """Whole bullets, in the playbook's order. Rendered, they fit `max_tokens`; 0 is no limit."""
        if max_tokens < 0 or len(query) > MAX_QUERY_CHARACTERS:
            raise InvalidRequestError(
                f"A query has at most {MAX_QUERY_CHARACTERS:,} characters; max_tokens is 0 or more."
            )
        selection = v1.Playbook()
        selection.CopyFrom(self._header)
        ranked = self._ranked(query, frozenset(tools))
        selection.bullets.extend(
            self._bullets[place] for place in sorted(self._fit(ranked, max_tokens) if max_tokens else ranked)
        )
        return selection

    def ranked(self, query: str) -> list[v1.Bullet]:
        """The bullets that bear on the query, best first."""
        return [self._bullets[place] for place in self._ranked(query, frozenset())]

    def _ranked(self, query: str, at_hand: frozenset[str]) -> list[int]:
        scores = self._scores(list(dict.fromkeys(terms(query))))
        bearing = scores.keys() | self._general | self._pinned if query.strip() else range(len(self._bullets))
        # Each sort keeps the order of the one before among its ties.
        places = [place for place in self._by_merit if place in bearing]
        places.sort(key=scores.__getitem__, reverse=True)
        places.sort(key=self._pinned.__contains__, reverse=True)
        return [place for place in places if self._usable(place, at_hand)] if at_hand else places

    def _scores(self, wanted: list[str]) -> defaultdict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        # The best of a bullet's tools is the last to write.
        for tool, score in sorted(self._by_tool.scores(wanted).items(), key=lambda each: each[1]):
            for place in self._about_tool[tool]:
                scores[place] = _TOOL_WEIGHT * score
        for place, score in self._by_bullet.scores(wanted).items():
            scores[place] += score
        return scores

    def _usable(self, place: int, at_hand: frozenset[str]) -> bool:
        needs = self._tools[place]
        return needs <= at_hand or (self._sections[place] != v1.SECTION_CODE_SNIPPETS and bool(needs & at_hand))

    def _fit(self, ranked: list[int], max_tokens: int) -> Iterator[int]:
        room, room_for_general = max_tokens - title_tokens(self._header), max_tokens // 2
        paid: set[str] = set()
        for place in ranked:
            if (size := self._sizes[place]) > room:
                continue
            shared, general = self._shared[place], not self._tools[place]
            size += sum(shared[line] for line in shared.keys() - paid)
            if size <= room and not (general and size > room_for_general):
                room, room_for_general = room - size, room_for_general - size * general
                paid.update(shared)
                yield place
