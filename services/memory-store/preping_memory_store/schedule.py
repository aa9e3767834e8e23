"""What a run does next, as a pure function of its records.

Starting, resuming, a repeated message and a lost one all come down to asking this again.
"""

from collections import Counter
from collections.abc import Sequence

from preping import keys, spending, v1
from preping.config.run import RunSettings
from preping.gate import ADMITTED

# An iteration can be proposed while the one before is being curated, and no more are ever open.
OPEN_ITERATIONS = 2

_NOT_DATA = (v1.FATE_ERROR, v1.FATE_SKIPPED)
_CURATION = (v1.STAGE_REFLECT, v1.STAGE_CURATE)


def due(run: v1.Run, iterations: Sequence[v1.Iteration]) -> list[v1.Key]:
    if run.state != v1.RUN_STATE_RUNNING:
        return []
    if not run.tools:
        return [keys.survey(run.id)]
    finish = v1.Key(run_id=run.id, stage=v1.STAGE_FINISH)
    if failure(iterations):
        return [finish]
    settings = RunSettings.of(run)
    work: list[v1.Key] = []
    for iteration in iterations:
        if iteration.released:
            work += _task_work(iteration, serial=settings.playbook.curation == "serial")
        elif not work:
            work.append(v1.Key(run_id=run.id, iteration=iteration.number, stage=v1.STAGE_SNAPSHOT))
    remembered = all(key.stage in _CURATION for key in work) and all(each.released for each in iterations)
    wanted = run.iteration < settings.practice.iterations and spending.affordable_tasks(run.totals, settings.practice)
    if remembered and wanted:
        work.append(v1.Key(run_id=run.id, iteration=run.iteration + 1, stage=v1.STAGE_PROPOSE))
    return work or [finish]


def failure(iterations: Sequence[v1.Iteration]) -> str:
    """Why the run cannot go on, or nothing."""
    for iteration in iterations:
        outcomes = iteration.outcomes
        if not all(outcome.fate for outcome in outcomes):
            continue
        errors = [outcome.reason for outcome in outcomes if outcome.fate == v1.FATE_ERROR]
        if 2 * (len(errors) - iteration.excused_errors) > len(outcomes):
            return _broke(errors, f"{len(outcomes)} tasks", iteration)
        admitted = [outcome for outcome in outcomes if outcome.fate in ADMITTED]
        errors = [outcome.reflection_error for outcome in admitted if outcome.reflection_error]
        if 2 * len(errors) > len(admitted):
            return _broke(errors, f"{len(admitted)} reflections", iteration)
    return ""


def _task_work(iteration: v1.Iteration, *, serial: bool) -> list[v1.Key]:
    work = []
    waits = False
    for outcome in iteration.outcomes:
        stages = _stages_due(outcome)
        work += [keys.for_task(outcome.task.id, stage) for stage in stages if not (waits and stage in _CURATION)]
        waits |= serial and any(stage != v1.STAGE_SUMMARIZE for stage in stages)
    return work


def _stages_due(outcome: v1.Outcome) -> list[v1.Stage.ValueType]:
    if outcome.fate in _NOT_DATA:
        return []
    if not outcome.fate:
        return [v1.STAGE_VALIDATE if v1.STAGE_SOLVE in outcome.done else v1.STAGE_SOLVE]
    stages = [v1.STAGE_SUMMARIZE]
    if outcome.fate in ADMITTED and not outcome.reflection_error:
        stages.append(v1.STAGE_CURATE if v1.STAGE_REFLECT in outcome.done else v1.STAGE_REFLECT)
    return [stage for stage in stages if stage not in outcome.done]


def _broke(reasons: list[str], among: str, iteration: v1.Iteration) -> str:
    commonest = Counter(reasons).most_common(1)[0][0]
    return f"{len(reasons)} of {among} in iteration {iteration.number} broke. {commonest}"
