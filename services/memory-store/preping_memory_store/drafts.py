"""Changing a run's draft, where the gate is enforced, and publishing it."""

from preping import keys, v1
from preping.config.run import RunSettings
from preping.errors import RefusedError
from preping.playbook import operations
from preping.playbook.rebase import rebase
from preping.playbook.size import within
from preping.tools import digest
from preping_memory_store import layout, leases, versions
from preping_memory_store.ledger import Ledger


async def note_tools(ledger: Ledger, toolset: v1.Toolset) -> None:
    cell = layout.draft(ledger.run.id)
    draft = await ledger.transaction.get_or_empty(cell, v1.Playbook)
    del draft.tools[:]
    draft.tools.extend(map(digest, toolset.tools))
    ledger.transaction.put(cell, draft)


async def commit_batch(ledger: Ledger, batch: v1.CommitBatchRequest) -> None:
    outcomes = {outcome.task.id: outcome for iteration in ledger.iterations for outcome in iteration.outcomes}
    consumed = set(batch.task_ids)
    if consumed and all(task in outcomes and v1.STAGE_CURATE in outcomes[task].done for task in consumed):
        return
    await leases.redeem(ledger.transaction, ledger.run, batch.lease)
    if ledger.run.state != v1.RUN_STATE_RUNNING:
        return
    # Only a task that the gate admitted ever has its curation due.
    admitted = consumed & {keys.task_of(key) for key in ledger.due() if key.stage == v1.STAGE_CURATE}
    cited = [set(operation.bullet.sources) for operation in batch.operations]
    if consumed != admitted or not all(sources and sources <= admitted for sources in cited):
        raise RefusedError("Every change must cite admitted tasks, and only ones that its batch consumes.")
    cell = layout.draft(ledger.run.id)
    draft = await ledger.transaction.get_or_empty(cell, v1.Playbook)
    draft, dropped = operations.apply(draft, batch.operations, RunSettings.of(ledger.run).playbook)
    ledger.transaction.put(cell, draft)
    for task in consumed:
        outcomes[task].done.append(v1.STAGE_CURATE)
    ledger.run.bullets = len(draft.bullets)
    await ledger.count(v1.Totals(dropped_operations=batch.dropped + dropped))


async def publish(ledger: Ledger) -> str:
    """Makes the draft a version, and moves `live` to it. Returns why not, if it does not."""
    transaction, run = ledger.transaction, ledger.run
    settings = RunSettings.of(run).playbook
    draft = within(await transaction.get_or_empty(layout.draft(run.id), v1.Playbook), settings.max_tokens)
    head = await versions.read_head(transaction, run.name)
    if head.live != run.live_at_start:
        base = await versions.read_or_blank(transaction, run.name, run.base_version)
        draft = rebase(base, draft, await versions.read_or_blank(transaction, run.name, head.live), settings)
    draft.run_id = run.id
    run.version, run.bullets = await versions.add(transaction, draft), len(draft.bullets)
    if head.bullets and not draft.bullets:
        return f"It learned nothing, so version {head.live} stays live."
    await versions.make_live(transaction, run.name, run.version)
    return ""
