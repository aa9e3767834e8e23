"""Changing a run's draft, where the gate is enforced, and publishing it."""

from collections.abc import Sequence

from preping import keys, v1
from preping.config.run import RunSettings
from preping.errors import RefusedError
from preping.playbook import operations
from preping.playbook.difference import Difference
from preping.playbook.rebase import rebase
from preping.playbook.size import within
from preping.runtime.access import ITSELF
from preping_memory_store import audit
from preping_memory_store.playbooks import candidates, review, versions
from preping_memory_store.runs import leases, trial
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout


async def commit_batch(ledger: Ledger, batch: v1.CommitBatchRequest) -> list[v1.Operation]:
    """Returns the changes that have to be tested first."""
    run = ledger.run
    outcomes = {outcome.task.id: outcome for iteration in ledger.iterations for outcome in iteration.outcomes}
    consumed = set(batch.task_ids)
    if consumed and all(task in outcomes and v1.STAGE_CURATE in outcomes[task].done for task in consumed):
        return []
    await leases.redeem(ledger.transaction, run, batch.lease)
    if run.state != v1.RUN_STATE_RUNNING:
        return []

    # Only a task that the gate admitted ever has its curation due.
    admitted = consumed & {keys.task_of(key) for key in ledger.due() if key.stage == v1.STAGE_CURATE}
    cited = [set(operation.bullet.sources) for operation in batch.operations]
    if consumed != admitted or not all(sources and sources <= admitted for sources in cited):
        raise RefusedError("Every change must cite admitted tasks, and only ones that its batch consumes.")

    for change in batch.operations:
        if all(outcomes[task].tentative for task in change.bullet.sources):
            change.bullet.doubt = change.bullet.doubt or operations.TENTATIVE
    for task in consumed:
        outcomes[task].done.append(v1.STAGE_CURATE)
    await ledger.count(v1.Totals(dropped_operations=batch.dropped))
    iteration = max((keys.for_task(task, v1.STAGE_CURATE).iteration for task in consumed), default=0)
    return await apply_settled(ledger, batch.operations, iteration)


async def apply_settled(ledger: Ledger, changes: Sequence[v1.Operation], iteration: int = 0) -> list[v1.Operation]:
    """Applies the changes that put no new words before an agent, and returns the others if rules are tested."""
    run, settings = ledger.run, RunSettings.of(ledger.run)
    draft = await ledger.transaction.get_or_empty(layout.draft(run.id), v1.Playbook)
    settled: list[v1.Operation] = []
    untested: list[v1.Operation] = []
    retired = {change.bullet.id for change in changes if change.kind == v1.OPERATION_KIND_RETIRE}
    staying = [bullet for bullet in draft.bullets if bullet.id not in retired]
    for change in (change for change in changes if _in_focus(change, draft, run)):
        candidates.distrust(bullet := change.bullet)
        twin = change.kind == v1.OPERATION_KIND_ADD and settings.playbook.merge and operations.twin_of(bullet, staying)
        is_new = change.kind in operations.WRITES and not (bullet.doubt or (twin and twin.evidence))
        (untested if is_new and settings.practice.experiments else settled).append(change)
    await apply(ledger, settled, iteration)
    return untested


async def apply(ledger: Ledger, changes: Sequence[v1.Operation], iteration: int) -> None:
    if not changes:
        return
    run = ledger.run
    before = await ledger.transaction.get_or_empty(layout.draft(run.id), v1.Playbook)
    draft, dropped = operations.apply(before, changes, RunSettings.of(run).playbook)
    ledger.transaction.put(layout.draft(run.id), draft := _fitted(draft, run))
    difference = Difference.between(before, draft)
    run.last_gain = max(run.last_gain, iteration if difference.added else 0)
    run.bullets, run.changed = len(draft.bullets), run.changed or bool(difference)
    await ledger.count(v1.Totals(dropped_operations=dropped))


async def commit_review(ledger: Ledger, changes: Sequence[v1.Operation]) -> list[v1.Operation]:
    """The curator may reword or withdraw what code wrote, and nothing else. Returns what has to be tested first."""
    run, untested = ledger.run, []
    draft = await ledger.transaction.get_or_empty(layout.draft(run.id), v1.Playbook)
    for change in changes:
        if not ((bullet := operations.find(draft.bullets, change.bullet.id)) and operations.is_code_written(bullet)):
            raise RefusedError("A review may change only bullets that code wrote.")
        candidates.distrust(change.bullet)
        is_kept = change.kind == v1.OPERATION_KIND_UPDATE
        if is_kept and not RunSettings.of(run).practice.experiments:
            operations.reword(bullet, change.bullet, bullet.origin)
            continue
        # One that is kept returns, in the curator's words, if it passes.
        untested += [v1.Operation(kind=v1.OPERATION_KIND_ADD, bullet=change.bullet)] * is_kept
        run.withdrawn.append(bullet.content)
        draft.bullets.remove(bullet)
    ledger.transaction.put(layout.draft(run.id), draft)
    run.unreviewed, run.bullets, run.changed = False, len(draft.bullets), run.changed or bool(changes)
    return untested


async def publish(ledger: Ledger) -> str:
    """Makes the draft a version, and moves `live` to it. Returns why not, if it does not."""
    transaction, run = ledger.transaction, ledger.run
    settings = RunSettings.of(run).playbook
    draft = _fitted(await transaction.get_or_empty(layout.draft(run.id), v1.Playbook), run)
    draft.reset, served = run.reset or draft.reset, {bullet.content for bullet in draft.bullets}
    run.withdrawn[:] = [content for content in run.withdrawn if content not in served]
    draft.unpractised[:] = [
        tool for tool in draft.unpractised if run.submitted or run.cause == "repair" or tool not in run.tools
    ]
    head = await versions.read_head(transaction, run.name)
    live = await versions.read_or_blank(transaction, run.name, head.live)
    if head.live != run.live_at_start:
        base = await versions.read_or_blank(transaction, run.name, run.live_at_start)
        draft = _fitted(rebase(base, draft, live, settings), run)
    draft = await review.without_banned(transaction, live, draft)

    if run.trial.iteration:
        trial.score(run.trial, ledger.iterations[-1])
        run.hold = run.hold or trial.objection(run.trial)
    if head.bullets > len(run.withdrawn) and not draft.bullets:
        run.hold = run.hold or "it learned nothing"
    draft.run_id, draft.hold, draft.note = run.id, run.hold, f"run {run.id} ({run.cause})"
    run.version, run.bullets = await versions.add(transaction, draft, held=bool(run.hold)), len(draft.bullets)
    transaction.delete(layout.draft(run.id))
    action = "hold" if run.hold else "publish"
    await audit.record(transaction, run.name, action, run.hold, version=run.version, run_id=run.id, actor=ITSELF.name)
    stays = f", so version {head.live} stays live" if head.live else ""
    return f"Held: {run.hold}{stays}." if run.hold else ""


def _fitted(draft: v1.Playbook, run: v1.Run) -> v1.Playbook:
    fitted = within(draft, RunSettings.of(run).playbook.max_tokens)
    kept = {bullet.id for bullet in fitted.bullets}
    inherited = (bullet for bullet in draft.bullets if not (bullet.sources and bullet.sources[0].startswith(run.id)))
    run.crowded_out += sum(bullet.id not in kept for bullet in inherited)
    return fitted


def _in_focus(operation: v1.Operation, draft: v1.Playbook, run: v1.Run) -> bool:
    """A run that practises only what changed leaves the other tools' bullets as they are."""
    if not run.focus or run.cause == "repair":
        return True
    bullet = operation.bullet
    if operation.kind == v1.OPERATION_KIND_ADD:
        target = operations.twin_of(bullet, draft.bullets) or bullet
    else:
        target = operations.find(draft.bullets, bullet.id) or bullet
    is_own = any(task.startswith(run.id) for task in target.sources)
    return not set(run.focus).isdisjoint(target.tools) or (is_own and not target.tools)
