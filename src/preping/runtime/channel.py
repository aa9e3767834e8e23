"""Calling a Preping service."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import grpc

from preping import keys, v1
from preping.errors import NotFoundError, StorageFullError, UnavailableError
from preping.runtime.address import Address, error_from

_RETRY_SECONDS = 0.25
# Work in progress waits for room however long that takes: it is paid for, and may not be safe to repeat.
_UNDER_LEASE = re.compile(r"RecordService/(Renew|Reserve|Charge|PutRecord|CommitBatch)")
_ROOM_SECONDS = 1
# gRPC begins to refuse calls at 8 kB of metadata.
_MAX_TOKEN_CHARACTERS = 7000


def connect(address: Address, *, patience: float, deadline: float | None = 30) -> grpc.aio.Channel:
    """A channel whose calls raise Preping's own errors. Unary ones are repeated while the service is away."""
    channel: grpc.aio.Channel = address.open(
        grpc.aio, interceptors=[_Unary(address, patience, deadline), _Stream(address)]
    )
    return channel


class Store:
    """The memory store's APIs."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel
        self.playbooks = v1.PlaybookServiceStub(channel)
        self.access = v1.AccessServiceStub(channel)
        self.fleet = v1.FleetServiceStub(channel)
        self.feedback = v1.FeedbackServiceStub(channel)
        self.runs = v1.RunServiceStub(channel)
        self.records = v1.RecordServiceStub(channel)
        self.triggers = v1.TriggerServiceStub(channel)
        self.versions = v1.VersionServiceStub(channel)

    def as_caller(self, token: str) -> "Store":
        """The same connection, with this token in place of the channel's own, even if it is empty."""
        # One that gRPC cannot carry is nobody's.
        carried = token.isascii() and token.isprintable() and len(token) <= _MAX_TOKEN_CHARACTERS
        metadata = (("authorization", f"Bearer {token}" if token and carried else ""),)
        return Store(cast(grpc.aio.Channel, _WithMetadata(self._channel, metadata)))

    async def playbook(self, name: str, version: int = 0) -> v1.Playbook:
        request = v1.GetPlaybookRequest(name=name, version=version, view=v1.VIEW_STRUCTURED)
        return (await self.playbooks.GetPlaybook(request)).playbook

    async def version(self, name: str, version: int = 0) -> v1.Playbook:
        """Whole, as its owner sees it."""
        return (await self.versions.GetVersion(v1.GetVersionRequest(name=name, version=version))).playbook

    async def episode(self, task: v1.Task) -> v1.Episode:
        """Without the stages that never ran, or whose records have expired."""
        episode = v1.Episode(task=task)
        for stage, field in ((v1.STAGE_SOLVE, "trajectory"), (v1.STAGE_VALIDATE, "verdict")):
            with suppress(NotFoundError):
                record = await self.record(keys.for_task(task.id, stage))
                if record.HasField(field):  # type: ignore[arg-type]
                    getattr(episode, field).CopyFrom(getattr(record, field))
        return episode

    async def episodes(self, task_ids: Iterable[str]) -> dict[str, v1.Episode]:
        """Ids that are not those of tasks are passed over."""
        wanted = dict.fromkeys(filter(keys.is_task, task_ids))
        runs = dict.fromkeys(keys.for_task(task, v1.STAGE_SOLVE).run_id for task in wanted)
        tasks = {outcome.task.id: outcome.task for run in runs for outcome in await self.outcomes(run)}
        return {task: await self.episode(tasks[task]) for task in wanted}

    async def record(self, key: v1.Key) -> v1.Record:
        return (await self.records.GetRecord(v1.GetRecordRequest(key=key))).record

    async def studies(self, run: v1.Run) -> list[v1.Study]:
        """Without those that have expired."""
        found = []
        for status in run.studies:
            with suppress(NotFoundError):
                found.append((await self.record(keys.study(run.id, status.number))).study)
        return found

    async def being_tested(self, run: v1.Run, before: float = math.inf) -> list[str]:
        """The words of the candidates that may yet be committed, in studies with a lower number than `before`."""
        going = (status for status in run.studies if status.stage and not status.error)
        active = v1.Run(id=run.id, studies=[status for status in going if status.number < before])
        candidates = (candidate for study in await self.studies(active) for candidate in study.candidates)
        return [each.operation.bullet.content for each in candidates if each.state <= v1.CANDIDATE_STATE_RETURNED]

    async def experiments(self, sources: Collection[str]) -> list[v1.Experiment]:
        """Those among a bullet's sources."""
        studies = {(key.run_id, key.study): key for key in filter(None, map(keys.study_of, sources))}
        made = [each for key in studies.values() for each in (await self.record(key)).study.experiments]
        return [experiment for experiment in made if experiment.id in sources]

    async def ended(self, run_id: str) -> v1.Run:
        """Waits for a run to end, through a restart of the store."""
        while True:
            with suppress(UnavailableError):
                async for update in self.runs.WatchRun(v1.WatchRunRequest(run=run_id)):
                    if update.progress.run.state != v1.RUN_STATE_RUNNING:
                        return update.progress.run
            await asyncio.sleep(_RETRY_SECONDS)

    async def outcomes(self, run: str) -> list[v1.Outcome]:
        return [outcome for iteration in (await self.progress(run)).iterations for outcome in iteration.outcomes]

    async def survey(self, run_id: str) -> v1.Survey:
        return (await self.record(keys.survey(run_id))).survey

    async def progress(self, run: str) -> v1.Progress:
        return (await self.runs.GetRun(v1.GetRunRequest(run=run))).progress

    async def run(self, run: str) -> v1.Run:
        return (await self.progress(run)).run

    async def all_runs(self, request: v1.ListRunsRequest) -> AsyncIterator[v1.Run]:
        while True:
            page = await self.runs.ListRuns(request)
            for run in page.runs:
                yield run
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


@dataclass(repr=False)
class _WithMetadata:
    """As much of a channel as a stub needs."""

    channel: grpc.aio.Channel
    metadata: tuple[tuple[str, str], ...]

    def unary_unary(self, *arguments: Any, **options: Any) -> Any:
        return partial(self.channel.unary_unary(*arguments, **options), metadata=self.metadata)

    def unary_stream(self, *arguments: Any, **options: Any) -> Any:
        return partial(self.channel.unary_stream(*arguments, **options), metadata=self.metadata)


def _with(details: grpc.aio.ClientCallDetails, address: Address, timeout: float | None) -> grpc.aio.ClientCallDetails:
    metadata = details.metadata or grpc.aio.Metadata(*address.metadata)
    return grpc.aio.ClientCallDetails(details.method, timeout, metadata, None, None)


@dataclass
class _Unary(grpc.aio.UnaryUnaryClientInterceptor):
    address: Address
    patience: float
    deadline: float | None

    async def intercept_unary_unary(
        self, continuation: Callable[..., Awaitable[Any]], details: Any, request: Any
    ) -> Any:
        give_up_at = time.monotonic() + self.patience
        while True:
            call = await continuation(_with(details, self.address, details.timeout or self.deadline), request)
            try:
                return await call
            except grpc.aio.AioRpcError as failure:
                error = error_from(failure, self.address.target)
                is_full = isinstance(error, StorageFullError)
                waits = is_full and self.patience and _UNDER_LEASE.search(str(details.method))
                if not (waits or (isinstance(error, UnavailableError) and time.monotonic() < give_up_at)):
                    raise error from None
            finally:
                # gRPC drops a cancellation that comes as the call ends, and a loop around the call would never stop.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
            await asyncio.sleep(_ROOM_SECONDS if is_full else _RETRY_SECONDS)


@dataclass
class _Stream(grpc.aio.UnaryStreamClientInterceptor):
    address: Address

    async def intercept_unary_stream(
        self, continuation: Callable[..., Awaitable[Any]], details: Any, request: Any
    ) -> Any:
        call = await continuation(_with(details, self.address, details.timeout), request)

        async def responses() -> Any:
            try:
                async for response in call:
                    yield response
            except grpc.aio.AioRpcError as failure:
                raise error_from(failure, self.address.target) from None

        return responses()
