"""How each step's result moves a study along: design, run, word, check, refute, judge and revise."""

from collections import Counter
from collections.abc import Iterable, Sequence

from preping import keys, v1
from preping.config.run import RunSettings
from preping.errors import InvalidRequestError, RefusedError
from preping.experiments.checks import has_run, is_surprising
from preping.playbook import operations
from preping.text import shorten
from preping_memory_store.playbooks import candidates, drafts
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout
from preping_memory_store.use.masking import without_details

_OPEN = (v1.CANDIDATE_STATE_UNSPECIFIED, v1.CANDIDATE_STATE_CHALLENGED, v1.CANDIDATE_STATE_RETURNED)
_MAX_QUESTIONS = 20


def begin(ledger: Ledger, study: v1.Study, stage: v1.Stage.ValueType, iteration: int = 0) -> v1.StudyStatus:
    status = ledger.run.studies.add(number=len(ledger.run.studies) + 1, stage=stage, iteration=iteration)
    _write(ledger, status, study)
    return status


async def collect(ledger: Ledger, iteration: int, changes: Sequence[v1.Operation]) -> None:
    """An iteration's lessons are tested together, once all are curated."""
    place = (iteration, v1.STAGE_CHECK, 0)
    status = next((each for each in ledger.run.studies if (each.iteration, each.stage, each.step) == place), None)
    status = status or begin(ledger, v1.Study(), v1.STAGE_CHECK, iteration)
    _add_candidates(study := await _read(ledger, status), changes, _prefix(ledger, status))
    _write(ledger, status, study)


async def enter(ledger: Ledger, key: v1.Key, record: v1.Record) -> None:
    status = next((each for each in ledger.run.studies if each.number == key.study), None)
    if status is None or (status.stage, status.step) != (key.stage, key.step):
        return
    if record.WhichOneof("result") not in ("study", "failure"):
        raise InvalidRequestError("A study's stage stores a study or a failure.")
    if record.HasField("failure") and not record.failure.skipped:
        status.error = shorten(record.failure.reason, 500)
        return
    study, news = await _read(ledger, status), record.study
    waiting = [candidate for candidate in study.candidates if candidate.state in _OPEN]
    ledger.run.reset = max(ledger.run.reset, news.reset)
    ledger.run.left_behind.extend(news.left_behind)
    if record.HasField("failure"):
        for candidate in waiting:
            candidates.give_up(candidate, "the budget ran out before it was tested")
    else:
        await _take_in(ledger, status, study, news)
    await _settle(ledger, status, [candidate for candidate in waiting if candidate.state not in _OPEN])
    status.stage = next_stage(study, status, RunSettings.of(ledger.run).practice.experiments or 0)
    if status.stage == v1.STAGE_DESIGN and _found_nothing_new(study):
        status.stage, status.levelled_off = v1.STAGE_WORD, True
    status.step += 1
    if status.stage not in (v1.STAGE_DESIGN, v1.STAGE_EXPERIMENT):
        study.ClearField("failures")  # The curator is to see only what experiments showed.
    _write(ledger, status, study)


async def set_aside_broken(ledger: Ledger) -> None:
    """A run may complete with a few broken studies. Their rules then wait for a person, and are not lost."""
    for status in (status for status in ledger.run.studies if status.error):
        study = await _read(ledger, status)
        waiting = [candidate for candidate in study.candidates if candidate.state in _OPEN]
        for candidate in waiting:
            candidates.give_up(candidate, "its study broke before it was tested")
        await _settle(ledger, status, waiting)
        _write(ledger, status, study)


def next_stage(study: v1.Study, last: v1.StudyStatus, rounds: int) -> v1.Stage.ValueType:
    if any(not (each.problem or has_run(each)) for each in (*study.experiments, *study.refutations)):
        return v1.STAGE_EXPERIMENT
    if not study.candidates and last.stage != v1.STAGE_WORD:
        steps = {experiment.step for experiment in study.experiments}
        if len(steps) < rounds and (last.stage == v1.STAGE_EXPERIMENT or last.step in steps):
            return v1.STAGE_DESIGN
        return v1.STAGE_WORD if any(map(has_run, study.experiments)) else v1.STAGE_UNSPECIFIED
    states = {candidate.state for candidate in study.candidates}
    if v1.CANDIDATE_STATE_UNSPECIFIED in states:
        return v1.STAGE_CHECK
    if v1.CANDIDATE_STATE_RETURNED in states:
        return v1.STAGE_REVISE
    if not (challenged := [each for each in study.candidates if each.state == v1.CANDIDATE_STATE_CHALLENGED]):
        return v1.STAGE_UNSPECIFIED
    # The refuter gets one more try if a mistake of its own left a rule untested.
    missed = not all(candidates.was_attacked(each, study.refutations) for each in challenged)
    again = missed and len({each.step for each in study.refutations}) == 1 and last.stage == v1.STAGE_EXPERIMENT
    return v1.STAGE_JUDGE if last.stage in (v1.STAGE_REFUTE, v1.STAGE_EXPERIMENT) and not again else v1.STAGE_REFUTE


def _found_nothing_new(study: v1.Study) -> bool:
    """Whether a later round predicted every result. The first may show things that nobody thought of predicting."""
    first, last = study.experiments[0].step, study.experiments[-1].step
    return last > first and all(
        has_run(each) and any(call.expect for call in each.calls) and not is_surprising(each)
        for each in study.experiments
        if each.step == last
    )


async def _take_in(ledger: Ledger, status: v1.StudyStatus, study: v1.Study, news: v1.Study) -> None:
    prefix = _prefix(ledger, status)
    if (status.stage, status.step) == (v1.STAGE_DESIGN, 0):
        ledger.run.leads.extend(map(without_details, study.failures))
    if status.stage in (v1.STAGE_DESIGN, v1.STAGE_REFUTE):
        made = study.experiments if status.stage == v1.STAGE_DESIGN else study.refutations
        for each in news.experiments:
            each.id, each.step = f"{prefix}e{len(study.experiments) + len(study.refutations) + 1}", status.step
            made.append(each)
    elif status.stage == v1.STAGE_EXPERIMENT:
        await _record_results(ledger, study, {each.id: each for each in news.experiments})
    elif status.stage == v1.STAGE_WORD:
        changes, citable = [each.operation for each in news.candidates], {each.id for each in study.experiments}
        if not all(each.bullet.sources and citable.issuperset(each.bullet.sources) for each in changes):
            raise RefusedError("Every change must cite experiments of its own study.")
        _add_candidates(study, await drafts.apply_settled(ledger, changes), prefix)
    else:
        _advance_candidates(study, status, news)


def _advance_candidates(study: v1.Study, status: v1.StudyStatus, news: v1.Study) -> None:
    given = {each.id: each.operation.bullet for each in news.candidates}
    rulings = {ruling.id: ruling for ruling in news.rulings}
    for each in study.candidates:
        if (status.stage, each.state) == (v1.STAGE_CHECK, v1.CANDIDATE_STATE_UNSPECIFIED):
            candidates.after_check(each, given[each.id].check if each.id in given else None)
        elif (status.stage, each.state) == (v1.STAGE_JUDGE, v1.CANDIDATE_STATE_CHALLENGED):
            candidates.after_ruling(each, rulings.get(each.id, v1.Ruling()), study.refutations)
        elif (status.stage, each.state) == (v1.STAGE_REVISE, v1.CANDIDATE_STATE_RETURNED):
            candidates.after_revision(each, given.get(each.id), status.step)


async def _record_results(ledger: Ledger, study: v1.Study, results: dict[str, v1.Experiment]) -> None:
    for each in (*study.experiments, *study.refutations):
        if not (each.problem or has_run(each)):
            each.CopyFrom(results.get(each.id, each))
            each.problem = each.problem or ("" if has_run(each) else "it was not run")
    await ledger.count(v1.Totals(experiments=sum(map(has_run, results.values()))))
    draft = await ledger.transaction.get_or_empty(layout.draft(ledger.run.id), v1.Playbook)
    for each in (each for each in study.experiments if each.id in results and has_run(each)):
        for tool in sorted({call.tool for call in each.calls} & set(study.tools)):
            known = next((own for own in draft.explored if own.tool == tool), None) or draft.explored.add(tool=tool)
            known.questions[:] = [*known.questions, shorten(each.question, 160)][-_MAX_QUESTIONS:]
    ledger.transaction.put(layout.draft(ledger.run.id), draft)


def _add_candidates(study: v1.Study, changes: Iterable[v1.Operation], prefix: str) -> None:
    for change in changes:
        if twin := operations.twin_of(change.bullet, (each.operation.bullet for each in study.candidates)):
            operations.confirm(twin, change.bullet)
        else:
            study.candidates.add(id=f"{prefix}r{len(study.candidates) + 1}", operation=change)


async def _settle(ledger: Ledger, status: v1.StudyStatus, ended: Sequence[v1.Candidate]) -> None:
    kept = [
        each.operation for each in ended if each.state in (v1.CANDIDATE_STATE_COMMITTED, v1.CANDIDATE_STATE_UNTESTED)
    ]
    await drafts.apply(ledger, kept, status.iteration)
    await ledger.count(v1.Totals(rules=Counter(map(_ending, ended))))


def _ending(candidate: v1.Candidate) -> str:
    if candidate.state == v1.CANDIDATE_STATE_COMMITTED:
        return "checked" if candidate.operation.bullet.HasField("check") else "observed"
    return v1.CandidateState.Name(candidate.state).removeprefix("CANDIDATE_STATE_").lower()


def _prefix(ledger: Ledger, status: v1.StudyStatus) -> str:
    return f"{ledger.run.id}-s{status.number}-"


async def _read(ledger: Ledger, status: v1.StudyStatus) -> v1.Study:
    cell = layout.record(keys.study(ledger.run.id, status.number))
    return (await ledger.transaction.get_or_empty(cell, v1.Record)).study


def _write(ledger: Ledger, status: v1.StudyStatus, study: v1.Study) -> None:
    ledger.transaction.put(layout.record(keys.study(ledger.run.id, status.number)), v1.Record(study=study))
