"""What a first build is likely to use, from the size of the tools' docs. docs/results.md says how close it is."""

from math import ceil

from preping import spending, v1
from preping.config.file import Config
from preping.config.model import Role
from preping.experiments.scope import Scope
from preping.models.prices import price_of
from preping.models.prompting import DOCS_SHARE
from preping.text import count_tokens
from preping.tools import MAX_GROUP, docs_tokens, render_tool
from preping_memory_store.runs.surveys import MAX_STUDIES, TOOLS_PER_STUDY

_STEPS_PER_TASK = 4.5
_TOOLS_PER_TASK = 8
_SURVEY_STEPS = 3


def estimate(config: Config, toolset: v1.Toolset) -> list[v1.Usage]:
    """No input is taken to be cached, and no reasoning is counted."""
    settings, tools = config.run_settings(), toolset.tools
    practice, tasks = settings.practice, settings.practice.iterations * settings.practice.tasks
    manual, per_tool = count_tokens(toolset.manual), docs_tokens(tools) / max(1, len(tools))
    docs = manual + min(per_tool * min(len(tools), MAX_GROUP), config.model.for_role("solver").context * DOCS_SHARE)
    lines = min(docs, manual + sum(count_tokens(render_tool(tool)) for tool in tools))
    offered = docs if practice.all_tools else min(docs, manual + _TOOLS_PER_TASK * per_tool)
    studied = min(docs, lines + TOOLS_PER_STUDY * per_tool)
    rounds = practice.experiments or 0
    studies = min(MAX_STUDIES, ceil(len(Scope.of(toolset, practice).tools) / TOOLS_PER_STUDY)) * bool(rounds)
    curations = 0.9 * tasks if settings.playbook.curation == "serial" else 2 * practice.iterations
    # Each is a role, its requests, and the tokens that one of them reads and writes.
    steps: list[tuple[Role, float, float, int]] = [
        ("proposer", practice.iterations, lines + 2500, 200 * practice.tasks),
        (
            "solver",
            tasks * min(_STEPS_PER_TASK, practice.max_steps) + _SURVEY_STEPS * practice.survey,
            offered + 3000,
            220,
        ),
        ("validator", tasks, 4500, 260),
        ("summarizer", tasks, 2300, 250),
        ("reflector", 0.9 * tasks, min(docs, 5 * per_tool) + 5000, 270),
        ("curator", curations, min(docs, 5 * per_tool) + 5000, 400),
        ("experimenter", studies * rounds, studied + 14_000, 3000),
        ("curator", 2 * studies, studied + 18_000, 3000),
        ("refuter", 3.5 * studies + 2 * practice.iterations * bool(rounds), studied + 8000, 1800),
    ]
    ledger = v1.Totals().usage
    for role, requests, read, written in steps:
        model, count = config.model.for_role(role), round(requests)
        # Priced one request at a time, because some prices rise with a request's size.
        price = price_of(v1.Usage(input_tokens=int(read), output_tokens=written), model)
        usage = v1.Usage(
            role=role,
            model=model.label,
            requests=count,
            estimated=True,
            input_tokens=int(count * read),
            output_tokens=count * written,
            cost=None if price is None else count * price,
        )
        if count:
            spending.add(ledger, usage)
    return list(ledger)
