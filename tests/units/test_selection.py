import random

import pytest

from preping import v1
from preping.playbook.render import bullet_tokens, render
from preping.playbook.selection import Selector
from preping.text import count_tokens

WORDS = ["refund", "order", "café", "分页", "token", "page", "cents", "x" * 40]


def bullet(content, *tools, **fields):
    return v1.Bullet(id=content, content=content, tools=tools, **{"section": v1.SECTION_PITFALLS} | fields)


@pytest.mark.parametrize("seed", range(20))
def test_the_budget_wins_general_rules_take_half_at_most_and_the_order_is_stable(seed):
    chance = random.Random(seed)
    bullets = [
        bullet(
            f"{number} {' '.join(chance.choices(WORDS, k=chance.randrange(1, 9)))}",
            *chance.sample("abc", chance.randrange(3)),
            section=chance.randrange(1, 5),
            pinned=chance.random() < 0.1,
        )
        for number in range(80)
    ]
    budget = chance.randrange(40, 600)

    chosen = Selector(v1.Playbook(name="any", bullets=bullets)).select(
        " ".join(chance.sample(WORDS, 2)), max_tokens=budget
    )

    assert chosen.bullets
    assert count_tokens(render(chosen)) <= budget
    assert sum(bullet_tokens(each) for each in chosen.bullets if not each.tools) <= budget / 2
    assert list(chosen.bullets) == [each for each in bullets if each in chosen.bullets]


def test_a_rule_is_found_through_its_tool_and_only_for_tools_at_hand():
    rules = [
        bullet("Open the register first.", "refund_order"),
        bullet("Dates are UTC.", "list_events"),
        bullet("Read errors."),
    ]
    selector = Selector(v1.Playbook(bullets=rules))

    assert list(selector.select("I want my money refunded").bullets) == [rules[0], rules[2]]
    assert list(selector.select(tools=["list_events"]).bullets) == rules[1:]


def test_pinned_rules_rank_first_then_the_best_match_then_the_best_evidence_then_the_oldest():
    rules = [
        bullet("Read errors."),
        bullet("Orders expire.", "a"),
        bullet("Orders merge.", "a"),
        bullet("Orders split.", "a", helpful=3),
        bullet("Orders lock.", "a", evidence=v1.EVIDENCE_KIND_CHECKED),
        bullet("Refund orders.", "a"),
        bullet("Dates are UTC.", "a", pinned=True),
        bullet("Pages start at one.", "a"),
    ]

    ranked = Selector(v1.Playbook(bullets=rules)).ranked("refund an order")

    assert ranked == [rules[place] for place in (6, 5, 4, 3, 1, 2, 0)]


@pytest.mark.parametrize("rules", [[], [bullet("404")]])
def test_a_playbook_with_no_terms_can_be_searched(rules):
    assert Selector(v1.Playbook(bullets=rules)).ranked("refund") == rules
