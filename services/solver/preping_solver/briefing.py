"""The part of a playbook that one episode gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from preping import v1
from preping.config.model import ModelSettings
from preping.models.prompting import PLAYBOOK_SHARE
from preping.playbook.render import render, render_sections
from preping.playbook.selection import MAX_QUERY_CHARACTERS, Selector
from preping.playbook.size import with_bullets
from preping.text import count_tokens


@dataclass(frozen=True)
class Briefing:
    text: str
    left_out: int


def brief(playbook: v1.Playbook, task: v1.Task, model: ModelSettings) -> Briefing:
    budget = int(model.context * PLAYBOOK_SHARE)
    # A playbook that fits is shown whole, so that every task's prompt starts the same.
    shown = (
        playbook if count_tokens(render(playbook)) <= budget else selector(playbook).select(query_for(task), (), budget)
    )
    return Briefing(render_sections(shown), len(playbook.bullets) - len(shown.bullets))


def rules_about(playbook: v1.Playbook, tools: Sequence[v1.Tool]) -> v1.Playbook:
    """With the general ones. A tested rule names first the tool that it is about, and then those of its remedy."""
    names, count = {tool.name for tool in tools}, 1 if playbook.by_tool else None
    kept = (
        each for each in playbook.bullets if each.pinned or not each.tools or names.intersection(each.tools[:count])
    )
    return with_bullets(playbook, list(kept))


def query_for(task: v1.Task) -> str:
    return " ".join([*task.tools, task.instruction])[:MAX_QUERY_CHARACTERS]


def selector(playbook: v1.Playbook) -> Selector:
    return _indexed(playbook.SerializeToString())


@lru_cache(maxsize=16)
def _indexed(playbook: bytes) -> Selector:
    return Selector(v1.Playbook.FromString(playbook))
