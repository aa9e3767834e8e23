"""Tries to break candidate rules, with no sight of how they were found."""

from typing import Any

from pydantic import BaseModel

from preping import v1
from preping.experiments.replies import NARROWED, Experiments
from preping.experiments.scope import Scope
from preping.models.prompting import DOCS_SHARE, Prompt
from preping.models.replies import Schema, Text
from preping.runtime.channel import Store
from preping.runtime.job import Job
from preping.tools import documented, in_detail
from preping_validator.validate import PROMPTS

_VERDICTS: dict[str, Schema] = {"verdict": {"enum": ["stands", "narrow", "refuted"]}}


class Ruling(BaseModel):
    id: Text
    reason: Text = ""
    verdict: Text


class Rulings(BaseModel):
    verdicts: list[Ruling]


async def refute(store: Store, job: Job) -> v1.Study:
    ids, prompt = await _brief(store, job, judging=False)
    return v1.Study(experiments=(await job.models.about(*ids).ask("refuter", prompt, Experiments, NARROWED)).planned())


async def judge(store: Store, job: Job) -> v1.Study:
    ids, prompt = await _brief(store, job, judging=True)
    verdicts = (await job.models.about(*ids).ask("refuter", prompt, Rulings, _VERDICTS)).verdicts
    return v1.Study(
        rulings=[v1.Ruling(id=each.id, verdict=each.verdict.lower(), reason=each.reason) for each in verdicts]
    )


async def _brief(store: Store, job: Job, **values: Any) -> tuple[list[str], Prompt]:
    study, survey = await job.study(), await job.survey()
    rules = {each.id: each for each in study.candidates if each.state == v1.CANDIDATE_STATE_CHALLENGED}
    scope, about = Scope.of(survey.toolset, job.settings.practice), [each.operation.bullet for each in rules.values()]
    budget = int(job.models["refuter"].context * DOCS_SHARE)
    # Studies run side by side, so two may find the same trap. The one with the lower number keeps it.
    tools, reworded = {tool for bullet in about for tool in bullet.tools}, {bullet.id for bullet in about}
    served = [each for each in (await job.draft()).bullets if each.evidence and each.id not in reworded]
    known = [each.content for each in served if tools & set(each.tools) or not each.tools]
    return list(rules), PROMPTS.chat(
        "refuter",
        scope=scope,
        survey=survey,
        notes=job.config.environment.notes,
        tools=documented([tool for bullet in about for tool in bullet.tools], survey.toolset.tools, budget),
        detailed=in_detail(tools, survey.toolset.tools),
        rules=rules.values(),
        known=known + await store.being_tested(job.run, before=job.key.study),
        experiments=[each for each in study.refutations if not each.candidates or rules.keys() & set(each.candidates)],
        **values,
    )
