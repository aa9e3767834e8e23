"""How often the bullet that a task needs is within a selection of 1,000 tokens.

python -m benchmarks.selection
"""

from pathlib import Path

from preping import v1
from preping.playbook.render import render
from preping.playbook.selection import Selector
from preping.text import count_tokens


def labelled(mark: str = "?") -> tuple[v1.Playbook, dict[str, str]]:
    """A playbook, and for each query the id of the bullet that it needs."""
    playbook, queries = v1.Playbook(name="office"), {}
    for line in Path(__file__).with_name("selection.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("- "):
            tool = playbook.tools[-1].name
            playbook.bullets.add(
                id=str(len(playbook.bullets)), section=v1.SECTION_PITFALLS, content=f"`{tool}` {line[2:]}", tools=[tool]
            )
        elif line.startswith(mark):
            queries[line[2:]] = playbook.bullets[-1].id
        elif line and not line.startswith(("#", "?", "~")):
            name, _, summary = line.partition(": ")
            playbook.tools.add(name=name, summary=summary)
    return playbook, queries


def main() -> None:
    for title, mark in (("tuning", "~"), ("held out", "?")):
        playbook, queries = labelled(mark)
        selector = Selector(playbook)
        chosen = {query: selector.select(query, max_tokens=1000).bullets for query in queries}
        missed = [query for query, needed in queries.items() if needed not in (each.id for each in chosen[query])]
        print(f"{title}: {len(queries) - len(missed)} of {len(queries)}", *missed, sep="\n  missed: ")
    print(f"{len(playbook.bullets)} bullets, {count_tokens(render(playbook)):,} tokens")


if __name__ == "__main__":
    main()
