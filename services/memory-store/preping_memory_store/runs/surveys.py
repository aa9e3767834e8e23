"""What the store makes of a run's survey: which tools there are, which have changed, and so how much to practise."""

from math import ceil

from preping import v1
from preping.config.run import RunSettings
from preping.experiments.scope import Scope, Writes
from preping.playbook import drift
from preping.playbook.operations import is_code_written
from preping.tools import fingerprint
from preping_memory_store.playbooks import versions
from preping_memory_store.runs import studies
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout

_MIN_TASKS_PER_TOOL = 2
TOOLS_PER_STUDY = 10
MAX_STUDIES = 12
LEADS_PER_STUDY = 10


async def take_in(ledger: Ledger, survey: v1.Survey) -> None:
    transaction, run, toolset = ledger.transaction, ledger.run, survey.toolset
    run.tools[:], run.fingerprint = [tool.name for tool in toolset.tools], fingerprint(toolset.tools)
    run.withheld.extend(toolset.withheld)
    survey.demand.extend((await transaction.get_or_empty((layout.DEMAND, run.name), v1.Demand)).instructions)

    draft = drift.follow(await transaction.get_or_empty(layout.draft(run.id), v1.Playbook), toolset)
    was_live = (await versions.read_head(transaction, run.name)).live
    live = await versions.follow_tools(transaction, run.name, toolset)
    if was_live == run.live_at_start != live.version:
        run.live_at_start = live.version
        run.trial.against = live.version if run.trial.against and live.bullets else 0
    transaction.put(layout.draft(run.id), draft)
    run.bullets, run.reset = len(draft.bullets), toolset.reset
    run.unreviewed = any(map(is_code_written, draft.bullets)) and not (
        run.submitted or RunSettings.of(run).playbook.add_only
    )

    changed = [tool for tool in draft.unpractised if tool in run.tools]
    if 0 < len(changed) < len(run.tools) and run.base_version and not run.submitted and not run.focus:
        _narrow(run, changed)
    if RunSettings.of(run).practice.experiments and not run.submitted:
        offered = await transaction.get_or_empty(layout.offered(run.id), v1.Offered)
        transaction.delete(layout.offered(run.id))
        _plan_studies(ledger, toolset, draft, offered)


def _plan_studies(ledger: Ledger, toolset: v1.Toolset, draft: v1.Playbook, offered: v1.Offered) -> None:
    """Servers list related tools together. Those with leads go first, and then the least explored."""
    run = ledger.run
    scope = Scope.of(toolset, RunSettings.of(run).practice)
    names = [tool.name for tool in scope.tools]
    if scope.writes == Writes.NONE:
        barred = [tool.name for tool in toolset.withheld if tool.may_write]
        run.unexplored[:] = [tool.name for tool in toolset.tools if not tool.read_only] + barred
        run.unexplored_reason = scope.why_no_writes if run.unexplored else ""
    names = [name for name in names if name in run.focus] or ([] if run.focus and run.cause != "repair" else names)
    count, asked = ceil(len(names) / TOOLS_PER_STUDY), {each.tool: len(each.questions) for each in draft.explored}
    groups = [names[len(names) * place // count : len(names) * (place + 1) // count] for place in range(count)]
    led = {lead.tool for lead in offered.leads}
    groups.sort(key=lambda group: (led.isdisjoint(group), sum(asked.get(name, 0) for name in group)))
    for group in groups[:MAX_STUDIES]:
        failures = [lead for lead in offered.leads if lead.tool in group][:LEADS_PER_STUDY]
        studies.begin(ledger, v1.Study(tools=group, leads=run.withdrawn, failures=failures), v1.STAGE_DESIGN)
    if offered.hold and not (run.hold or led.isdisjoint(names)):
        run.hold = offered.hold
        run.ClearField("trial")  # It was there to decide whether to hold the draft.


def _narrow(run: v1.Run, changed: list[str]) -> None:
    """The changed tools get their share of the budget."""
    settings = RunSettings.of(run)
    whole = settings.practice.iterations * settings.practice.tasks
    share = min(whole, max(ceil(whole * len(changed) / len(run.tools)), _MIN_TASKS_PER_TOOL * len(changed)))
    iterations = ceil(share / settings.practice.tasks)
    practice = settings.practice.model_copy(
        update={"iterations": iterations, "tasks": ceil(share / iterations), "seed_tasks": []}
    )
    run.settings.CopyFrom(settings.model_copy(update={"practice": practice}).to_struct())
    run.focus[:], run.trial.size = changed, min(run.trial.size, share)
