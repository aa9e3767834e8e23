"""Gathers what the page shows."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from preping import v1
from preping.diagnostics import Diagnostics
from preping.gate import ADMITTED
from preping.playbook.render import grouped
from preping.playbook.stand_ins import legend, meanings_in
from preping.runtime.channel import Store
from preping.text import printable
from preping_cli.checks import EVIDENCE
from preping_cli.report.charts import charts_of
from preping_cli.report.evaluation import Evaluation
from preping_cli.report.filters import FILTERS
from preping_cli.report.tool_results import ToolResults

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= FILTERS
_TURNED_DOWN = (v1.CANDIDATE_STATE_CHECK_FAILED, v1.CANDIDATE_STATE_REFUTED)


async def page_for(store: Store, progress: v1.Progress, evaluation: Evaluation | None = None) -> str:
    run = progress.run
    if run.version:
        playbook = await store.version(run.name, run.version)
    else:
        playbook = (await store.records.GetDraft(v1.GetDraftRequest(run_id=run.id))).draft
    outcomes = [outcome for iteration in progress.iterations if not iteration.trial for outcome in iteration.outcomes]
    cited = [task for bullet in [*playbook.bullets, *playbook.pending] for task in bullet.sources]
    episodes = await store.episodes([*(outcome.task.id for outcome in outcomes), *cited, *run.trial.broken])
    tools = (await store.survey(run.id)).toolset.tools if run.tools else ()
    studies = await store.studies(run)
    page = _TEMPLATES.get_template("page.html").render(
        run=run,
        evaluation=evaluation,
        figures=Diagnostics.of(run),
        charts=charts_of(progress),
        tool_results=[ToolResults.of(tool, outcomes, episodes, playbook) for tool in tools],
        rejected=[outcome for outcome in outcomes if outcome.fate and outcome.fate not in ADMITTED],
        playbook=playbook,
        groups=grouped(playbook),
        evidence_of=EVIDENCE,
        turned_down=[each for study in studies for each in study.candidates if each.state in _TURNED_DOWN],
        legend=legend(meanings_in([*playbook.bullets, *playbook.pending])),
        episodes=episodes,
    )
    # An escape sequence that starts in one value and ends in another must not take the markup between with it.
    return printable(page.replace("\x1b]", ""))
