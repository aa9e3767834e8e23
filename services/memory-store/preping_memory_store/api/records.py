"""RecordService: leases and results, for the other four services."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from preping import keys, spending, v1
from preping.config.run import RunSettings
from preping.errors import AccessError, InvalidRequestError, NotFoundError
from preping.runtime.access import CALLER, Right, is_unscoped, may
from preping_memory_store.playbooks import drafts, versions
from preping_memory_store.runs import budget, leases, results, schedule, studies
from preping_memory_store.runs.ledger import Ledger, read_run
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction
from preping_memory_store.use import backlog

T = TypeVar("T")


class Records(v1.RecordServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def Claim(self, request: v1.ClaimRequest, context: object) -> v1.ClaimResponse:
        if not request.holder:
            raise InvalidRequestError("A claim needs a holder.")

        async def claim(ledger: Ledger) -> v1.ClaimResponse:
            if not (response := await leases.claim(ledger, request.key, request.holder)).HasField("lease"):
                return response
            if request.key.task:
                response.outcome.CopyFrom(ledger.outcome(request.key))
            if request.key.stage == v1.STAGE_SURVEY:
                given = await ledger.transaction.get_or_empty(layout.submitted(ledger.run.id), v1.Submitted)
                response.submitted.extend(given.episodes)
            return response

        return await self._change(request.key.run_id, claim)

    async def Renew(self, request: v1.RenewRequest, context: object) -> v1.RenewResponse:
        await self._change_lease(request.lease, leases.renew)
        return v1.RenewResponse()

    async def Release(self, request: v1.ReleaseRequest, context: object) -> v1.ReleaseResponse:
        await self._change_lease(request.lease, leases.release)
        return v1.ReleaseResponse()

    async def PutRecord(self, request: v1.PutRecordRequest, context: object) -> v1.PutRecordResponse:
        key = request.lease.key

        async def put(ledger: Ledger) -> None:
            # A backup of a running store can hold a record that is newer than its run.
            if key in ledger.due() or await ledger.transaction.get(layout.record(key), v1.Record) is None:
                await leases.redeem(ledger.transaction, ledger.run, request.lease)
                if ledger.run.state != v1.RUN_STATE_COMPLETED:
                    await results.enter(ledger, key, request.record)
                    ledger.save()

        await self._change(key.run_id, put)
        return v1.PutRecordResponse()

    async def GetRecord(self, request: v1.GetRecordRequest, context: object) -> v1.GetRecordResponse:
        if not is_unscoped(CALLER.get(), Right.REVIEW):
            await _require_reviewed(self._database.reader(), request.key.run_id)
        if (record := await self._database.reader().get(layout.record(request.key), v1.Record)) is None:
            raise NotFoundError(f"No {keys.stage_name(request.key.stage)} record is stored under that key.")
        return v1.GetRecordResponse(record=record)

    async def Reserve(self, request: v1.ReserveRequest, context: object) -> v1.ReserveResponse:
        return await self._change(request.lease.key.run_id, lambda ledger: budget.reserve(ledger, request))

    async def Charge(self, request: v1.ChargeRequest, context: object) -> v1.ChargeResponse:
        async def charge(transaction: Transaction) -> v1.Run:
            ledger = Ledger(transaction, await read_run(transaction, request.key.run_id), [])
            cell = (layout.charges(ledger.run.id), request.id)
            if await transaction.get(cell, v1.ChargeRequest) is None:
                transaction.put(cell, request)
                own = await transaction.get_or_empty(
                    place := layout.spending(ledger.run.id, request.key.iteration), v1.Totals
                )
                spending.add(own.usage, request.usage)
                transaction.put(place, own)
                if request.key.stage == v1.STAGE_TRIAL or 0 < ledger.run.trial.iteration == request.key.iteration:
                    spending.add(ledger.run.trial.usage, request.usage)
                await ledger.count(v1.Totals(usage=[request.usage]))
                await budget.settle(transaction, ledger.run, request)
                ledger.save()
            return ledger.run

        run = await self._database.change(request.key.run_id, charge)
        return v1.ChargeResponse(exhausted=spending.share_spent(run.totals, RunSettings.of(run).practice) >= 1)

    async def ListDue(self, request: v1.ListDueRequest, context: object) -> v1.ListDueResponse:
        held = await leases.held_keys(self._database, request.run_id) if request.unclaimed else []
        ledger = await Ledger.open(self._database.reader(), request.run_id)
        return v1.ListDueResponse(keys=[key for key in ledger.due() if leases.guard_of(key) not in held])

    async def GetDraft(self, request: v1.GetDraftRequest, context: object) -> v1.GetDraftResponse:
        reader = self._database.reader()
        await read_run(reader, request.run_id)
        return v1.GetDraftResponse(draft=await reader.get(layout.draft(request.run_id), v1.Playbook))

    async def CommitBatch(self, request: v1.CommitBatchRequest, context: object) -> v1.CommitBatchResponse:
        if request.lease.key != keys.draft(request.lease.key.run_id):
            raise InvalidRequestError("A batch needs the lease on the draft.")

        async def commit(ledger: Ledger) -> None:
            if untested := await drafts.commit_batch(ledger, request):
                await studies.collect(ledger, keys.for_task(request.task_ids[0], v1.STAGE_CURATE).iteration, untested)
            ledger.save()

        await self._change(request.lease.key.run_id, commit)
        return v1.CommitBatchResponse()

    async def EndRun(self, request: v1.EndRunRequest, context: object) -> v1.EndRunResponse:
        async def end(ledger: Ledger) -> None:
            stages = [key.stage for key in ledger.due()]
            if stages and (cause := request.failure or schedule.failure(ledger.run, ledger.iterations)):
                await ledger.set_state(v1.RUN_STATE_FAILED, cause)
            elif stages != [v1.STAGE_FINISH]:
                return
            elif not await results.enter_submitted(ledger):
                await studies.set_aside_broken(ledger)
                remarks = (_early_end(ledger.run), await drafts.publish(ledger))
                await ledger.set_state(v1.RUN_STATE_COMPLETED, " ".join(filter(None, remarks)))
                await backlog.use_up(ledger.transaction, ledger.run)
            ledger.save()

        await self._change(request.run_id, end)
        return v1.EndRunResponse()

    async def _change(self, run_id: str, body: Callable[[Ledger], Awaitable[T]]) -> T:
        async def with_ledger(transaction: Transaction) -> T:
            return await body(await Ledger.open(transaction, run_id))

        return await self._database.change(run_id, with_ledger)

    async def _change_lease(
        self, lease: v1.Lease, change: Callable[[Transaction, v1.Run, v1.Lease], Awaitable[None]]
    ) -> None:
        # The run is read outside the transaction, because it changes often and a renewal must not queue behind that.
        run = await read_run(self._database.reader(), lease.key.run_id)
        await self._database.change(lease.holder, lambda transaction: change(transaction, run, lease))


async def _require_reviewed(reader: Transaction, run_id: str) -> None:
    """A run's records hold the rules of its version, and before that of its draft."""
    run = await read_run(reader, run_id)
    if not (run.version or run.cause == "verify" or may(CALLER.get(), Right.REVIEW, run.name)):
        raise AccessError(f"Run {run.id} has published no version, so only a reviewer may read its records.")
    versions.require_readable(await versions.read_head(reader, run.name), run.version or run.base_version)


def _early_end(run: v1.Run) -> str:
    practice = RunSettings.of(run).practice
    practised = run.iteration - bool(run.trial.iteration)
    if not (run.totals.fates.get("skipped") or run.exhausted):
        if run.submitted or run.cause == "repair" or practised == practice.iterations:
            return ""
        if schedule.has_levelled_off(run, practice) and spending.affordable_tasks(run, practice):
            return f"Iteration {practised} found nothing new: practice had levelled off, so it stopped there."
    caps = " or ".join(f"practice.{cap}" for cap in ("max_cost", "max_tokens") if getattr(practice, cap))
    return f"The budget ({caps}) ended it in iteration {practised} of {practice.iterations}."
