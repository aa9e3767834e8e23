"""Does each piece of work once: claim it, compute it, store it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import structlog

from preping import keys, v1
from preping.config.catalog import Catalog
from preping.config.file import Config
from preping.errors import (
    BudgetSpentError,
    LeaseLostError,
    NotFoundError,
    PrepingError,
    TaskError,
    UnavailableError,
    innermost,
)
from preping.models.pool import ModelPool
from preping.models.session import Models
from preping.runtime import metrics
from preping.runtime.bus import Bus, MemoryBus, Message, Topic
from preping.runtime.channel import Store
from preping.runtime.job import Job

if TYPE_CHECKING:
    from preping.v1 import SolverServiceAsyncStub

log = structlog.get_logger()

T = TypeVar("T")

_POLL_SECONDS = 0.2
# Pods see a changed ConfigMap up to two minutes apart.
_CONFIG_LAG_SECONDS = 300
_CONFIG_POLL_SECONDS = 2


@dataclass(frozen=True)
class Worker:
    """What the proposer, solver, validator and curator are each given."""

    catalog: Catalog
    store: Store
    bus: Bus
    pool: ModelPool
    solver: "SolverServiceAsyncStub"

    @property
    def config_lag(self) -> float:
        """For how long services may disagree about the environments. Those in one process never do."""
        return 0 if isinstance(self.bus, MemoryBus) else _CONFIG_LAG_SECONDS

    async def publish(self, topic: Topic, key: v1.Key) -> None:
        await self.bus.publish(topic, Message(key.SerializeToString()))

    async def unclaimed(self, run_id: str) -> list[v1.Key]:
        return list((await self.store.records.ListDue(v1.ListDueRequest(run_id=run_id, unclaimed=True))).keys)

    async def config(self, name: str) -> Config:
        return await self.catalog.find(name, self._registration)

    async def once_known(self, ask_solver: Callable[[], Awaitable[T]]) -> T:
        """Waits for a solver that does not know the environment yet. Starting the stage again would pay twice."""
        give_up_at = time.monotonic() + self.config_lag
        while time.monotonic() < give_up_at:
            with suppress(NotFoundError):
                return await ask_solver()
            await asyncio.sleep(_CONFIG_POLL_SECONDS)
        return await ask_solver()

    def models(self, config: Config, *task_ids: str) -> Models:
        """For a direct call, which belongs to no run."""
        return Models(self.pool, config.model).about(*task_ids)

    async def once(self, key: v1.Key, compute: Callable[[Job], Awaitable[v1.Record]]) -> bool:
        """Computes and stores a stage's result. A task's or study's stage that breaks is stored as a failure."""

        async def compute_and_store(job: Job) -> None:
            try:
                record = await compute(job)
            except (TaskError, BudgetSpentError) as error:
                if not (key.task or key.study):
                    raise
                skipped = isinstance(error, BudgetSpentError)
                record = v1.Record(failure=v1.Failure(reason=str(error), skipped=skipped, unrepeatable=job.lease.wrote))
            await job.put(record)

        return await self.holding(key, compute_and_store)

    async def step(self, key: v1.Key, compute: Callable[[Job], Awaitable[v1.Study]]) -> None:
        """Takes one step of a study. The proposer then hands out the next."""

        async def as_record(job: Job) -> v1.Record:
            return v1.Record(study=await compute(job))

        if await self.once(key, as_record):
            await self.publish(Topic.TRIGGERS, keys.study(key.run_id, key.study))

    async def holding(self, key: v1.Key, work: Callable[[Job], Awaitable[None]]) -> bool:
        """Does the work under a lease, and returns whether it did. A failure here fails the run."""
        stage, started = keys.stage_name(key.stage), time.monotonic()
        if (claim := await self._claim(key)) is None:
            return False
        try:
            async with self._leased(claim) as job:
                await work(job)
        except LeaseLostError as error:
            if str(error) != LeaseLostError.RUN_STOPPED:
                log.warning("lease lost", stage=stage, cause=str(error))
                metrics.LEASES_LOST.labels(claim.run.name, stage).inc()
            return False
        except BudgetSpentError:
            return False
        except UnavailableError:
            raise
        except Exception as error:
            expected = isinstance(error, PrepingError)
            log.error("run failed", stage=stage, cause=str(error), exc_info=not expected)
            cause = str(error) if expected else f"Internal error in the {stage} stage: {error!r}"
            await self.store.records.EndRun(v1.EndRunRequest(run_id=key.run_id, failure=cause))
            return False
        metrics.STAGE_SECONDS.labels(claim.run.name, stage).observe(seconds := time.monotonic() - started)
        log.info("stage done", stage=stage, seconds=round(seconds, 3))
        return True

    @asynccontextmanager
    async def exclusively(self, key: v1.Key) -> AsyncIterator[None]:
        """Waits for a lease that guards no result."""
        while (claim := await self._claim(key)) is None:  # noqa: ASYNC110  (its holder is another process)
            await asyncio.sleep(_POLL_SECONDS)
        async with self._leased(claim):
            yield
        await self._release(claim.lease)

    async def _config_for(self, run: v1.Run) -> Config:
        try:
            return await self.config(run.name)
        except NotFoundError as error:
            if time.time() - run.update_time.seconds < self.config_lag:
                raise UnavailableError(f"This service does not know the environment {run.name} yet.") from None
            raise NotFoundError(f"{error} Give every service the same configuration, then resume the run.") from None

    async def _registration(self, name: str) -> v1.Registration:
        return (await self.store.triggers.GetRegistration(v1.GetRegistrationRequest(name=name))).registration

    async def _claim(self, key: v1.Key) -> v1.ClaimResponse | None:
        claim = await self.store.records.Claim(v1.ClaimRequest(key=key, holder=secrets.token_hex(8)))
        if claim.taken_over:
            log.warning("took over a lapsed lease", stage=(stage := keys.stage_name(key.stage)))
            metrics.LEASES_TAKEN_OVER.labels(claim.run.name, stage).inc()
        return claim if claim.HasField("lease") else None

    @asynccontextmanager
    async def _leased(self, claim: v1.ClaimResponse) -> AsyncIterator[Job]:
        try:
            job = Job(self.store, self.pool, await self._config_for(claim.run), claim)
            async with asyncio.TaskGroup() as tasks:
                renewals = tasks.create_task(job.keep_alive())
                yield job
                renewals.cancel()
        except BaseException as error:
            await self._release(claim.lease)
            raise innermost(error) from None

    async def _release(self, lease: v1.Lease) -> None:
        with suppress(PrepingError, TimeoutError):  # It would lapse anyway.
            await asyncio.wait_for(self.store.records.Release(v1.ReleaseRequest(lease=lease)), timeout=2)
