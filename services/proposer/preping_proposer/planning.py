"""Where a run's next tasks come from: its seed tasks, a baseline, or the proposer."""

from dataclasses import replace

from preping import keys, spending, v1
from preping.runtime.channel import Store
from preping.runtime.job import Job
from preping_proposer import baselines
from preping_proposer.memory import Memory
from preping_proposer.propose import Brief, propose

_EARLIER_RUNS = 5


async def plan_practice(store: Store, job: Job) -> v1.Proposal:
    practice, outcomes = job.settings.practice, await store.outcomes(job.run.id)
    count = spending.affordable_tasks(job.run, practice)
    if seeds := practice.seed_tasks[len(outcomes) :][:count]:
        return v1.Proposal(tasks=[v1.Task(instruction=seed) for seed in seeds])
    brief = await _brief(job, outcomes)
    if practice.mode != "tasks":
        return baselines.assign(practice.mode, job.models["proposer"], brief, count)
    return await propose(job.models, brief, count)


async def plan_trial(store: Store, job: Job) -> v1.Proposal:
    """The history is that of both contenders, so that neither has learned from a task."""
    live = await store.playbook(job.run.name, job.run.trial.against)
    sources = [task for bullet in live.bullets for task in bullet.sources]
    earlier = list(dict.fromkeys(keys.for_task(task, v1.STAGE_SOLVE).run_id for task in sources))[-_EARLIER_RUNS:]
    outcomes = [outcome for run_id in (*earlier, job.run.id) for outcome in await store.outcomes(run_id)]
    return await propose(job.models, replace(await _brief(job, outcomes), trial=True), job.run.trial.size)


async def _brief(job: Job, outcomes: list[v1.Outcome]) -> Brief:
    survey, practice = await job.survey(), job.settings.practice
    survey.demand.extend(practice.seed_tasks)
    return Brief(survey, Memory.of(outcomes, job.settings), job.config.environment.notes, practice.focus, job.run.focus)
