"""The part of a playbook that one episode gets, and the form it takes."""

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

_EXAMPLES = 2


@dataclass(frozen=True)
class Briefing:
    text: str
    left_out: int
    # Recipes to show as chat turns. A small model copies an example far better than it follows a rule.
    examples: Sequence[v1.Recipe] = ()


def brief(playbook: v1.Playbook, task: v1.Task, model: ModelSettings) -> Briefing:
    query = " ".join([*task.tools, task.instruction])[:MAX_QUERY_CHARACTERS]
    examples: list[v1.Recipe] = []
    if model.small and not model.native_tools:
        recipes = [bullet.recipe for bullet in _selector(playbook).ranked(query) if bullet.recipe.steps]
        # One for each tool, the fullest, and the best match nearest the task.
        goals = list(dict.fromkeys(recipe.steps[-1].tool for recipe in recipes))[:_EXAMPLES]
        for goal in reversed(goals):
            own = (recipe for recipe in recipes if recipe.steps[-1].tool == goal)
            examples.append(max(own, key=lambda recipe: (bool(recipe.request), len(recipe.steps))))
        playbook = with_bullets(playbook, [bullet for bullet in playbook.bullets if not bullet.recipe.steps])
    budget = int(model.context * PLAYBOOK_SHARE)
    # A playbook that fits is shown whole, so that every task's prompt starts the same.
    shown = playbook if count_tokens(render(playbook)) <= budget else _selector(playbook).select(query, (), budget)
    return Briefing(render_sections(shown.bullets), len(playbook.bullets) - len(shown.bullets), examples)


def _selector(playbook: v1.Playbook) -> Selector:
    return _indexed(playbook.SerializeToString())


@lru_cache(maxsize=16)
def _indexed(playbook: bytes) -> Selector:
    return Selector(v1.Playbook.FromString(playbook))
