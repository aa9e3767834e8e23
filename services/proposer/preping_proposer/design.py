"""Asks what the docs leave open about some tools, as experiments that the solver runs with no model."""

from preping import v1
from preping.experiments.checks import is_surprising
from preping.experiments.replies import NARROWED, Experiments
from preping.experiments.scope import Scope
from preping.models.prompting import DOCS_SHARE
from preping.runtime.job import Job
from preping.tools import documented, in_detail
from preping_proposer.propose import PROMPTS

_PER_ROUND = 24


async def design(job: Job) -> v1.Study:
    study, survey, draft = await job.study(), await job.survey(), await job.draft()
    scope, asked = Scope.of(survey.toolset, job.settings.practice), {each.question for each in study.experiments}
    prompt = PROMPTS.chat(
        "experimenter",
        scope=scope,
        survey=survey,
        notes=job.config.environment.notes,
        focus=job.settings.practice.focus,
        tools=documented(study.tools, scope.tools, int(job.models["experimenter"].context * DOCS_SHARE)),
        detailed=in_detail(study.tools, scope.tools),
        study=study,
        known=[bullet for bullet in draft.bullets if not (bullet.tools and set(bullet.tools).isdisjoint(study.tools))],
        earlier=dict.fromkeys(
            question
            for each in draft.explored
            if each.tool in study.tools
            for question in each.questions
            if question not in asked
        ),
        experiments=sorted(study.experiments, key=lambda each: (not is_surprising(each), -each.step)),
        round=len({each.step for each in study.experiments}) + 1,
        rounds=job.settings.practice.experiments,
        wanted=_PER_ROUND,
    )
    return v1.Study(experiments=(await job.models.ask("experimenter", prompt, Experiments, NARROWED)).planned())
