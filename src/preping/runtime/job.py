"""One piece of a run's work, held under a lease."""

import asyncio
import secrets

import structlog

from preping import keys, v1
from preping.config.file import Config
from preping.config.run import RunSettings
from preping.errors import BudgetSpentError, LeaseLostError, UnavailableError
from preping.models.pool import ModelPool
from preping.models.session import Meter, Models
from preping.runtime.channel import Store
from preping.tools import learn_reset

log = structlog.get_logger()

_RETRY_SECONDS = 0.25
_RENEWALS_PER_LEASE = 4


class Job(Meter):
    def __init__(self, store: Store, pool: ModelPool, config: Config, claim: v1.ClaimResponse) -> None:
        super().__init__()
        self.config = config
        self.lease, self.run, self.outcome = claim.lease, claim.run, claim.outcome
        self.key, self.submitted = claim.lease.key, claim.submitted
        self.charged_to = self.key
        self.settings = RunSettings.of(claim.run)
        self.models = Models(pool, config.model, self, [keys.task_of(self.key)] if self.key.task else [])
        self._store = store
        self._lease_seconds = claim.lease_seconds
        self._is_redeeming = False

    async def permit(self, likely: v1.Usage, most: v1.Usage) -> None:
        request = v1.ReserveRequest(lease=self.lease, likely=likely, most=most)
        while self.settings.practice.is_capped and not (room := await self._store.records.Reserve(request)).granted:
            if not room.try_again:
                raise BudgetSpentError("the budget ran out")
            await asyncio.sleep(_RETRY_SECONDS)

    async def charge(self, usage: v1.Usage) -> None:
        await self._store.records.Charge(
            v1.ChargeRequest(key=self.charged_to, id=secrets.token_hex(8), usage=usage, holder=self.lease.holder)
        )

    async def renew(self) -> None:
        await self._store.records.Renew(v1.RenewRequest(lease=self.lease))

    async def note_write(self) -> None:
        """Called before a write that would last, so that whoever takes the work over does not repeat it."""
        self.lease.wrote = True
        await self.renew()

    async def keep_alive(self) -> None:
        """Ends only by raising LeaseLostError."""
        while True:
            await asyncio.sleep(self._lease_seconds / _RENEWALS_PER_LEASE)
            try:
                await self.renew()
            except UnavailableError as error:
                log.warning("could not renew a lease", cause=str(error))
            except LeaseLostError:
                if not self._is_redeeming:  # Storing the result ends the lease, and may overtake a renewal.
                    raise

    async def put(self, record: v1.Record) -> None:
        self._is_redeeming = True
        await self._store.records.PutRecord(v1.PutRecordRequest(lease=self.lease, record=record))

    async def commit(self, batch: v1.CommitBatchRequest) -> None:
        self._is_redeeming = True
        await self._store.records.CommitBatch(batch)

    async def read(self, key: v1.Key) -> v1.Record:
        return await self._store.record(key)

    async def result_of(self, stage: v1.Stage.ValueType) -> v1.Record:
        """An earlier stage of this job's task."""
        return await self.read(keys.at(self.key, stage))

    async def survey(self) -> v1.Survey:
        survey = (await self.read(keys.survey(self.run.id))).survey
        learn_reset(survey.toolset, self.run.reset)
        return survey

    async def study(self) -> v1.Study:
        return (await self.read(keys.study(self.run.id, self.key.study))).study

    async def snapshot(self) -> v1.Playbook:
        return (await self.read(keys.snapshot(self.key))).snapshot

    async def draft(self) -> v1.Playbook:
        return (await self._store.records.GetDraft(v1.GetDraftRequest(run_id=self.run.id))).draft
