"""Where a playbook's lessons go: into descriptions, into the instructions, and after a failure."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

import structlog

from preping import v1
from preping.playbook.render import as_item, render_legend
from preping.playbook.size import is_locked, strength, support
from preping.playbook.terms import terms
from preping.text import words

log = structlog.get_logger()

# Azure OpenAI refuses a request with a longer description: github.com/modelcontextprotocol/servers/issues/799
STRICT_LIMIT = 1024
# Claude Code cuts descriptions and instructions here: github.com/anthropics/claude-code/issues/81268
LOOSE_LIMIT = 2048

_HEADING = "Learned from use:\n"
_ANY_ERROR = frozenset(terms("error failed failure invalid executing tool call not no cannot could must mcp"))


class Lessons:
    def __init__(self, playbook: v1.Playbook) -> None:
        self.version = playbook.version
        self.fingerprints = {tool.name: tool.fingerprint for tool in playbook.tools}
        # The best first, since a budget takes them in order.
        self._bullets = sorted(playbook.bullets, key=_rank, reverse=True)
        self._tools = {
            bullet.id: list(bullet.tools) or [word for word in words(bullet.content) if word in self.fingerprints]
            for bullet in self._bullets
        }
        self._described: dict[str, list[v1.Bullet]] = defaultdict(list)
        for bullet in self._bullets:
            # A tested rule names first the tool that it is about, and then those that its remedy uses.
            for tool in dict.fromkeys(self._tools[bullet.id][: 1 if playbook.by_tool and bullet.tools else None]):
                self._described[tool].append(bullet)

    def name_of(self, tool: str, fingerprints: Collection[str]) -> str:
        """A playbook of several servers calls a tool `server.tool` if another server has one of that name."""
        longer = (name for name, own in self.fingerprints.items() if name.endswith(f".{tool}") and own in fingerprints)
        return tool if tool in self.fingerprints else next(longer, tool)

    def description(self, tool: str, own: str, changed: Collection[str], limit: int) -> str:
        """With no limit given, one that no client would have passed already."""
        limit = limit or (STRICT_LIMIT if _length(own) <= STRICT_LIMIT else LOOSE_LIMIT)
        return _extended(own, self._unchanged(self._described.get(tool, ()), changed), limit, tool)

    def instructions(self, own: str) -> str:
        # No client refuses long instructions, so those that are cut already may as well go on.
        limit = LOOSE_LIMIT + _length(own) * (_length(own) > LOOSE_LIMIT)
        return _extended(own, [each for each in self._bullets if not self._tools[each.id]], limit, "the instructions")

    def advice(self, tool: str, values: str, error: str, changed: Collection[str]) -> str:
        """The rule that shares most with an error, apart from the words that the call itself put there."""
        telling = set(terms(error)) - _ANY_ERROR - set(terms(f"{tool} {values}"))
        own = [bullet for bullet in self._bullets if tool in (self._tools[bullet.id] or [tool])]
        shared = {bullet.id: len(telling & _terms_of(bullet.content)) for bullet in own}
        best = max(self._unchanged(own, changed), key=lambda bullet: shared[bullet.id], default=None)
        # One word in common means little, unless the error has only a few.
        return _text([best]) if best and shared[best.id] >= (1 if len(telling) <= 3 else 2) else ""

    def _unchanged(self, bullets: Sequence[v1.Bullet], changed: Collection[str]) -> list[v1.Bullet]:
        return [bullet for bullet in bullets if not any(tool in changed for tool in self._tools[bullet.id])]


@lru_cache(maxsize=4096)
def _terms_of(content: str) -> frozenset[str]:
    return frozenset(terms(content))


def _rank(bullet: v1.Bullet) -> tuple[int, ...]:
    """A trap that gives an error can still be explained when it does, so the silent ones go first."""
    return bullet.pinned, is_locked(bullet), bullet.silent, strength(bullet), support(bullet)


def _extended(own: str, bullets: Sequence[v1.Bullet], limit: int, place: str) -> str:
    start, chosen = f"{own}\n\n" * bool(own), list[v1.Bullet]()
    for bullet in bullets:
        if _length(start + _text([*chosen, bullet])) <= limit:
            chosen.append(bullet)
    if len(chosen) < len(bullets):
        log.warning(
            f"Not all lessons fit {place}", cause=f"{len(chosen)} of {len(bullets)} are within {limit} characters"
        )
    return start + _text(chosen) if chosen else own


def _text(bullets: Sequence[v1.Bullet]) -> str:
    return f"{_HEADING}{''.join(map(as_item, bullets))}{render_legend(bullets)}".rstrip()


def _length(text: str) -> int:
    """As JavaScript counts."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
