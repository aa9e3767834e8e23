"""Words candidate rules from a study's experiments, and mends those that come back."""

from collections.abc import Collection, Sequence
from typing import Any

from preping import v1
from preping.experiments.checks import has_run, is_surprising
from preping.models.prompting import DOCS_SHARE, PLAYBOOK_SHARE
from preping.playbook import operations
from preping.playbook.size import is_locked, within
from preping.runtime.channel import Store
from preping.runtime.job import Job
from preping.text import vocabulary
from preping.tools import documented, in_detail
from preping_curator.changes import Change, as_operation, ask, scope_of
from preping_curator.reflect import PROMPTS


async def word(store: Store, job: Job) -> v1.Study:
    study, draft, toolset = await job.study(), await job.draft(), (await job.survey()).toolset
    experiments = sorted(filter(has_run, study.experiments), key=lambda each: not is_surprising(each))
    shown, ids = (
        within(draft, int(job.models["curator"].context * PLAYBOOK_SHARE)).bullets,
        [each.id for each in experiments],
    )
    changes = await _ask(
        job,
        "word",
        ids,
        study.tools,
        experiments=experiments,
        bullets=shown,
        left_out=len(draft.bullets) - len(shown),
        settled=[*draft.banned, *filter(is_locked, shown)],
        waiting=await store.being_tested(job.run),
    )
    drafted = filter(None, (as_operation(change, ids, toolset) for change in changes))
    valid = (each for each in drafted if operations.is_valid(each, draft, job.settings.playbook))
    return v1.Study(candidates=[v1.Candidate(operation=operation) for operation in valid])


async def revise(job: Job) -> v1.Study:
    study, toolset, revised = await job.study(), (await job.survey()).toolset, v1.Study()
    returned = [each for each in study.candidates if each.state == v1.CANDIDATE_STATE_RETURNED]
    bullets, ids = [each.operation.bullet for each in returned], {each.id for each in returned}
    changes = await _ask(
        job,
        "revise",
        dict.fromkeys(source for bullet in bullets for source in bullet.sources),
        [tool for bullet in bullets for tool in bullet.tools],
        rules=returned,
        experiments=[each for each in study.refutations if any(_objects(each, rule) for rule in returned)],
    )
    changes = [change for change in changes if change.op.lower() != "retire" and operations.fits(change.content)]
    for candidate in returned:
        if change := _answer_to(candidate, changes, ids):
            changes.remove(change)
            change.sources = [candidate.id]  # It keeps the sources that it had.
            if operation := as_operation(change, change.sources, toolset):
                revised.candidates.add(id=candidate.id, operation=operation)
    return revised


async def _ask(
    job: Job, prompt: str, sources: Collection[str], about: Sequence[str], **values: Any
) -> Sequence[Change]:
    survey, add_only = await job.survey(), job.settings.playbook.add_only
    scope, budget = scope_of(job, survey.toolset), int(job.models["curator"].context * DOCS_SHARE)
    tools, notes = documented(about, survey.toolset.tools, budget), job.config.environment.notes
    values["detailed"] = in_detail(about, survey.toolset.tools)
    chat = PROMPTS.chat(prompt, scope=scope, survey=survey, tools=tools, notes=notes, about=about, **values)
    return await ask(job.models.about(*sources), chat, scope, add_only=add_only)


def _objects(experiment: v1.Experiment, rule: v1.Candidate) -> bool:
    return rule.narrowed and (rule.id in experiment.candidates or not experiment.candidates)


def _answer_to(candidate: v1.Candidate, changes: Sequence[Change], ids: Collection[str]) -> Change | None:
    """The one with its id, or else the most alike of those that name no candidate."""
    own = vocabulary(candidate.operation.bullet.content)
    named = [change for change in changes if change.id == candidate.id]
    unnamed = [change for change in changes if change.id not in ids]
    return max(named or unnamed, key=lambda change: len(own & vocabulary(change.content)), default=None)
