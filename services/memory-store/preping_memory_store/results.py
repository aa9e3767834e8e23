"""How each stage's result moves a run along. The store, not the validator, decides a task's fate."""

from collections import Counter

from preping import gate, keys, v1
from preping.errors import InvalidRequestError
from preping.text import shorten
from preping_memory_store import drafts, layout
from preping_memory_store.ledger import Ledger

_RESULTS = {
    v1.STAGE_SURVEY: "survey",
    v1.STAGE_PROPOSE: "proposal",
    v1.STAGE_SNAPSHOT: "snapshot",
    v1.STAGE_SOLVE: "trajectory",
    v1.STAGE_VALIDATE: "verdict",
    v1.STAGE_SUMMARIZE: "summary",
    v1.STAGE_REFLECT: "lesson",
}
_MAX_REASON = 500


async def enter(ledger: Ledger, key: v1.Key, record: v1.Record) -> None:
    result = record.WhichOneof("result")
    if result is None or (result != _RESULTS.get(key.stage) and not (key.task and result == "failure")):
        raise InvalidRequestError(f"The {keys.stage_name(key.stage)} stage cannot store a result of kind {result}.")
    if key.task:
        await _enter_for_task(ledger, key, record)
    elif result == "survey":
        ledger.run.tools[:] = [tool.name for tool in record.survey.toolset.tools]
        ledger.run.withheld.extend(record.survey.toolset.withheld)
        await drafts.note_tools(ledger, record.survey.toolset)
    elif result == "proposal":
        for place, task in enumerate(record.proposal.tasks, start=1):
            task.id = keys.task_id(key.run_id, key.iteration, place)
        outcomes = [v1.Outcome(task=task) for task in record.proposal.tasks]
        ledger.iterations.append(v1.Iteration(number=key.iteration, outcomes=outcomes))
        ledger.run.iteration = key.iteration
        await ledger.count(v1.Totals(duplicates=record.proposal.duplicates))
    else:
        ledger.iteration(key).released = True
    ledger.transaction.put(layout.record(key), record)


async def forget_errors(ledger: Ledger) -> None:
    """Makes the stages that broke due again, except episodes that are not safe to repeat."""
    for iteration in ledger.iterations:
        iteration.excused_errors = 0
        for outcome in iteration.outcomes:
            if outcome.reflection_error:
                _forget(ledger, outcome, v1.STAGE_REFLECT)
                outcome.reflection_error = ""
            elif outcome.fate == v1.FATE_ERROR and iteration.number == ledger.run.iteration:
                cell = layout.record(keys.for_task(outcome.task.id, outcome.done[-1]))
                if (await ledger.transaction.get_or_empty(cell, v1.Record)).failure.unrepeatable:
                    iteration.excused_errors += 1
                    continue
                _forget(ledger, outcome, outcome.done[-1])
                outcome.fate, outcome.reason = v1.FATE_UNSPECIFIED, ""
                ledger.run.totals.fates["error"] -= 1
            elif outcome.fate == v1.FATE_ERROR:
                iteration.excused_errors += 1


async def _enter_for_task(ledger: Ledger, key: v1.Key, record: v1.Record) -> None:
    outcome = ledger.outcome(key)
    outcome.done.append(key.stage)
    if key.stage == v1.STAGE_SUMMARIZE:
        outcome.facts[:] = record.summary.facts
    elif key.stage == v1.STAGE_REFLECT:
        outcome.reflection_error = shorten(record.failure.reason, _MAX_REASON)
    elif record.HasField("failure"):
        await _end(ledger, outcome, v1.FATE_SKIPPED if record.failure.skipped else v1.FATE_ERROR, record.failure.reason)
    elif key.stage == v1.STAGE_SOLVE:
        outcome.calls[:] = [step.tool for step in record.trajectory.steps if not step.refused]
        await ledger.count(v1.Totals(trajectories=1, calls=Counter(outcome.calls)))
    else:
        solved = await ledger.transaction.get_or_empty(layout.record(keys.at(key, v1.STAGE_SOLVE)), v1.Record)
        await _end(ledger, outcome, *gate.judge(ledger.run.gate, solved.trajectory, record.verdict))


async def _end(ledger: Ledger, outcome: v1.Outcome, fate: v1.Fate.ValueType, reason: str) -> None:
    outcome.fate, outcome.reason = fate, shorten(reason, _MAX_REASON)
    await ledger.count(v1.Totals(fates={gate.fate_name(fate): 1}))


def _forget(ledger: Ledger, outcome: v1.Outcome, stage: v1.Stage.ValueType) -> None:
    outcome.done.remove(stage)
    ledger.transaction.delete(layout.record(keys.for_task(outcome.task.id, stage)))
