"""A playbook as the text that goes into an agent's prompt."""

from collections.abc import Iterable
from functools import lru_cache

from preping import v1
from preping.playbook.stand_ins import legend, meanings, meanings_in
from preping.text import count_tokens, printable, squeeze

HEADINGS = {
    v1.SECTION_STRATEGIES: "Strategies",
    v1.SECTION_PITFALLS: "Pitfalls",
    v1.SECTION_APIS: "Arguments and results",
    v1.SECTION_CODE_SNIPPETS: "Recipes (example values: use your task's own)",
}


def section_name(section: v1.Section.ValueType) -> str:
    return v1.Section.Name(section).removeprefix("SECTION_").lower()


SECTIONS = {section_name(section): section for section in HEADINGS}


def render(playbook: v1.Playbook) -> str:
    """Markdown. Ids and counters mean nothing to an agent, so they stay out."""
    return f"{_title(playbook)}{render_legend(playbook.bullets)}{render_sections(playbook)}".rstrip() + "\n"


def render_legend(bullets: Iterable[v1.Bullet]) -> str:
    return "".join(f"{line}\n" for line in legend(meanings_in(bullets)))


def render_sections(playbook: v1.Playbook) -> str:
    return "".join(f"\n## {heading}\n{''.join(map(as_item, own))}" for heading, own in grouped(playbook).items())


def grouped(playbook: v1.Playbook) -> dict[str, list[v1.Bullet]]:
    """By heading, in reading order. Under tools, traps that give no error come first, and general rules last."""
    groups: dict[str, list[v1.Bullet]] = {}
    order = list(HEADINGS)
    for bullet in sorted(
        playbook.bullets,
        key=lambda each: (not each.tools, not each.silent) if playbook.by_tool else (order.index(each.section), False),
    ):
        groups.setdefault(_heading(bullet, playbook.by_tool), []).append(bullet)
    return groups


def as_item(bullet: v1.Bullet) -> str:
    # Indented, a bullet's later lines stay inside its list item.
    return "- " + "\n  ".join(printable(bullet.content).splitlines()) + "\n"


def bullet_tokens(bullet: v1.Bullet) -> int:
    return _tokens_of(bullet.content)[0]


def shared_tokens(bullet: v1.Bullet, by_tool: bool) -> dict[str, int]:
    """What its heading and its lines of the legend add. Bullets share these, so a budget pays for each once."""
    heading = f"\n## {_heading(bullet, by_tool)}"
    return {heading: count_tokens(f"{heading}\n"), **_tokens_of(bullet.content)[1]}


# Every task fits the same bullets to a budget again.
@lru_cache(maxsize=16_384)
def _tokens_of(content: str) -> tuple[int, dict[str, int]]:
    lines = {line: count_tokens(f"{line}\n") for line in legend(meanings(content))}
    return count_tokens(as_item(v1.Bullet(content=content))), lines


def title_tokens(playbook: v1.Playbook) -> int:
    return count_tokens(_title(playbook))


def _title(playbook: v1.Playbook) -> str:
    return (
        f"# Playbook for {printable(playbook.name)}{' (an experiment, learned with no gate)' * playbook.experiment}\n"
    )


def _heading(bullet: v1.Bullet, by_tool: bool) -> str:
    if not by_tool:
        return HEADINGS[bullet.section]
    return f"`{squeeze(printable(bullet.tools[0]))}`" if bullet.tools else "General"
