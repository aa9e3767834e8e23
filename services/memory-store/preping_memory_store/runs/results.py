"""How each stage's result moves a run along. The store, not the validator, decides a task's fate."""

from collections import Counter

from preping import gate, grading, keys, v1
from preping.errors import InvalidRequestError
from preping.text import shorten
from preping.tools import tools_called
from preping_memory_store.playbooks import drafts, versions
from preping_memory_store.runs import studies, submitted, surveys
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.runs.schedule import made_no_call
from preping_memory_store.storage import layout

_RESULTS = {
    v1.STAGE_SURVEY: "survey",
    v1.STAGE_PROPOSE: "proposal",
    v1.STAGE_TRIAL: "proposal",
    v1.STAGE_SNAPSHOT: "snapshot",
    v1.STAGE_SOLVE: "trajectory",
    v1.STAGE_VALIDATE: "verdict",
    v1.STAGE_SUMMARIZE: "summary",
    v1.STAGE_REFLECT: "lesson",
    v1.STAGE_REVIEW: "lesson",
    v1.STAGE_VERIFY: "verification",
}
_MAX_REASON = 500
_MAX_DEMAND = 30


async def enter(ledger: Ledger, key: v1.Key, record: v1.Record) -> None:
    if key.study:
        await studies.enter(ledger, key, record)
        return
    result = record.WhichOneof("result")
    if result is None or (result != _RESULTS.get(key.stage) and not (key.task and result == "failure")):
        raise InvalidRequestError(f"The {keys.stage_name(key.stage)} stage cannot store a result of kind {result}.")
    if key.task:
        await _enter_for_task(ledger, key, record)
    elif result == "survey":
        await _enter_survey(ledger, record.survey)
    elif result == "lesson":
        if untested := await drafts.commit_review(ledger, record.lesson.operations):
            await studies.collect(ledger, 0, untested)
    elif result == "verification":
        await _enter_verification(ledger, record.verification)
    elif result == "snapshot":
        ledger.iteration(key).released = True
    elif key.iteration == ledger.run.iteration + 1:
        await _open_iteration(ledger, key, record.proposal)
    ledger.transaction.put(layout.record(key), record)


async def enter_submitted(ledger: Ledger) -> bool:
    """Opens the next iteration of a run that was given its episodes. Returns whether there was one."""
    filed = await submitted.next_records(ledger)
    for key, record in filed:
        await enter(ledger, key, record)
    return bool(filed)


async def forget_errors(ledger: Ledger) -> None:
    """Makes the stages that broke due again, except episodes that are not safe to repeat."""
    for study in ledger.run.studies:
        study.error = ""
    for iteration in ledger.iterations:
        iteration.excused_errors, idle = 0, made_no_call(ledger.run, iteration)
        for outcome in iteration.outcomes:
            if idle:
                _start_over(ledger, outcome)
            elif outcome.reflection_error:
                _forget(ledger, outcome, v1.STAGE_REFLECT)
                outcome.reflection_error = ""
            elif outcome.fate == v1.FATE_ERROR and iteration.number == ledger.run.iteration:
                cell = layout.record(keys.for_task(outcome.task.id, outcome.done[-1]))
                if (await ledger.transaction.get_or_empty(cell, v1.Record)).failure.unrepeatable:
                    iteration.excused_errors += 1
                    continue
                _forget(ledger, outcome, outcome.done[-1])
                outcome.fate, outcome.reason = v1.FATE_UNSPECIFIED, ""
                ledger.run.totals.fates["error"] -= not iteration.trial
            elif outcome.fate == v1.FATE_ERROR:
                iteration.excused_errors += 1


async def _enter_survey(ledger: Ledger, survey: v1.Survey) -> None:
    await surveys.take_in(ledger, survey)
    if ledger.run.submitted:
        submitted.file(ledger, survey.submitted)
        await enter_submitted(ledger)
    survey.ClearField("submitted")


async def _enter_verification(ledger: Ledger, verification: v1.Verification) -> None:
    run, results = ledger.run, [*verification.rules, *verification.recipes]
    await ledger.set_state(v1.RUN_STATE_COMPLETED)
    if run.base_version == (await versions.read_head(ledger.transaction, run.name)).live:
        last = v1.LastVerification(run_id=run.id, version=run.base_version)
        last.holding = sum(each.state == v1.RULE_STATE_HOLDS for each in results)
        last.failing.extend(each for each in results if each.state not in (v1.RULE_STATE_HOLDS, v1.RULE_STATE_SKIPPED))
        last.time.GetCurrentTime()
        ledger.transaction.put((layout.VERIFIED, run.name), last)


async def _open_iteration(ledger: Ledger, key: v1.Key, proposal: v1.Proposal) -> None:
    is_trial = key.stage == v1.STAGE_TRIAL
    outcomes = [v1.Outcome(task=task) for task in proposal.tasks for _ in range(1 + is_trial)]
    for place, outcome in enumerate(outcomes, start=1):
        outcome.task.id = keys.task_id(key.run_id, key.iteration, place)
    ledger.iterations.append(v1.Iteration(number=key.iteration, outcomes=outcomes, trial=is_trial))
    ledger.run.iteration = key.iteration
    if is_trial:
        ledger.run.trial.iteration = key.iteration
    else:
        await ledger.count(v1.Totals(duplicates=proposal.duplicates))


async def _enter_for_task(ledger: Ledger, key: v1.Key, record: v1.Record) -> None:
    run, outcome = ledger.run, ledger.outcome(key)
    outcome.done.append(key.stage)
    if key.stage == v1.STAGE_SUMMARIZE:
        outcome.facts[:] = record.summary.facts
    elif key.stage == v1.STAGE_REFLECT and record.failure.skipped:
        outcome.done.append(v1.STAGE_CURATE)
    elif key.stage == v1.STAGE_REFLECT:
        outcome.reflection_error = shorten(record.failure.reason, _MAX_REASON)
    elif record.HasField("failure"):
        await _end(ledger, key, v1.FATE_SKIPPED if record.failure.skipped else v1.FATE_ERROR, record.failure.reason)
    elif key.stage == v1.STAGE_SOLVE:
        run.reset = max(run.reset, record.trajectory.reset)
        outcome.calls[:], outcome.idle = tools_called(record.trajectory.steps), not record.trajectory.steps
        if not ledger.iteration(key).trial:
            run.last_gain = key.iteration if set(outcome.calls) - set(run.totals.calls) else run.last_gain
            await ledger.count(v1.Totals(trajectories=1, calls=Counter(outcome.calls)))
        if record.trajectory.HasField("check") and ledger.iteration(key).trial:
            reason = grading.failure(record.trajectory.check, record.trajectory.answer)
            await _end(ledger, key, v1.FATE_FAILED if reason else v1.FATE_SOLVED, reason)
        elif run.gate.off:
            await _end(ledger, key, *gate.judge(run.gate, record.trajectory, v1.Verdict()))
    else:
        solved = await ledger.transaction.get_or_empty(layout.record(keys.at(key, v1.STAGE_SOLVE)), v1.Record)
        outcome.tentative = gate.is_tentative(run.gate, record.verdict)
        await _end(ledger, key, *gate.judge(run.gate, solved.trajectory, record.verdict))


async def _end(ledger: Ledger, key: v1.Key, fate: v1.Fate.ValueType, reason: str) -> None:
    outcome = ledger.outcome(key)
    outcome.fate, outcome.reason = fate, shorten(reason, _MAX_REASON)
    if ledger.iteration(key).trial:
        return
    await ledger.count(v1.Totals(fates={gate.fate_name(fate): 1}))
    if ledger.run.cause == "feedback" and fate in gate.ADMITTED:
        cell = (layout.DEMAND, ledger.run.name)
        known = (await ledger.transaction.get_or_empty(cell, v1.Demand)).instructions
        latest = list(dict.fromkeys([*known, shorten(outcome.task.instruction, 400)]))[-_MAX_DEMAND:]
        ledger.transaction.put(cell, v1.Demand(instructions=latest))


def _forget(ledger: Ledger, outcome: v1.Outcome, stage: v1.Stage.ValueType) -> None:
    outcome.done.remove(stage)
    ledger.transaction.delete(layout.record(keys.for_task(outcome.task.id, stage)))


def _start_over(ledger: Ledger, outcome: v1.Outcome) -> None:
    ledger.run.totals.fates[gate.fate_name(outcome.fate)] -= 1
    ledger.run.totals.trajectories = 0
    for stage in list(outcome.done):
        _forget(ledger, outcome, stage)
    outcome.CopyFrom(v1.Outcome(task=outcome.task))
