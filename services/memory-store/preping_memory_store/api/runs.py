"""RunService: starting, following and stopping builds."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from google.protobuf.json_format import MessageToDict

from preping import v1
from preping.config.catalog import Catalog
from preping.errors import BudgetSpentError, ConfigError, InvalidRequestError, RefusedError, StorageFullError
from preping.overlap import overlap_notice
from preping.runtime.access import CALLER, Right, may
from preping.runtime.bus import Bus
from preping_memory_store.api import page_size
from preping_memory_store.environments import config_of
from preping_memory_store.playbooks import versions
from preping_memory_store.runs import leases, results, starting
from preping_memory_store.runs.ledger import Ledger, read_run
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction
from preping_memory_store.storage.watchers import Change

MAX_EPISODES = 1000
# Each is swept every few seconds.
MAX_IN_PROGRESS = 5000

_NAMED_IN_NOTICE = 5
_STALLED_SECONDS = 2 * leases.SECONDS
_WATCH_INTERVAL_SECONDS = 0.1
_QUIET_SECONDS = 3


class Runs(v1.RunServiceServicer):
    def __init__(self, database: Database, catalog: Catalog, bus: Bus) -> None:
        self._database, self._catalog, self._bus = database, catalog, bus

    async def StartRun(self, request: v1.StartRunRequest, context: object) -> v1.StartRunResponse:
        config = await config_of(self._catalog, self._database.reader(), request.name)
        try:
            settings = config.run_settings(MessageToDict(request.settings))
        except (ConfigError, ValueError) as error:
            raise InvalidRequestError(str(error)) from None
        if len(request.episodes) > MAX_EPISODES:
            raise InvalidRequestError(f"A run takes at most {MAX_EPISODES:,} episodes.")
        submitted = [starting.cleaned(episode) for episode in request.episodes]
        plan = starting.Plan(config, settings, "request", request.fresh, request.base_version, submitted)
        run_id = starting.run_id_for(request.name, request.request_id)

        async def start(transaction: Transaction) -> v1.Run:
            if known := await transaction.get(layout.run(run_id), v1.Run):
                return known
            if len(await self._database.storage.read_bucket(layout.ACTIVE)) >= MAX_IN_PROGRESS:
                raise BudgetSpentError(f"The limit of {MAX_IN_PROGRESS:,} runs in progress is reached. Try later.")
            if request.verify:
                return await starting.start_verification(transaction, run_id, config, request.base_version)
            return await starting.start(transaction, run_id, plan)

        run = await self._database.change(run_id, start)
        await starting.notify(self._bus, run.id)
        return v1.StartRunResponse(run=run, notice=await self._notice(run))

    async def GetRun(self, request: v1.GetRunRequest, context: object) -> v1.GetRunResponse:
        progress = await self._progress(await self._resolve(request.run), since=1)
        for iteration in progress.iterations:
            cell = layout.spending(progress.run.id, iteration.number)
            iteration.usage.extend((await self._database.reader().get_or_empty(cell, v1.Totals)).usage)
        notice = await self._obstacle() if progress.run.state == v1.RUN_STATE_RUNNING else ""
        return v1.GetRunResponse(progress=progress, notice=notice)

    async def WatchRun(self, request: v1.WatchRunRequest, context: object) -> AsyncIterator[v1.WatchRunResponse]:
        run_id, since, notice = await self._resolve(request.run), 1, ""
        with self._database.storage.watch(layout.run(run_id)) as change:
            while True:
                progress = await self._progress(run_id, since)
                yield v1.WatchRunResponse(progress=progress, notice=notice)
                if progress.run.state != v1.RUN_STATE_RUNNING:
                    return
                since = max(1, progress.run.iteration - 1)
                await asyncio.sleep(_WATCH_INTERVAL_SECONDS)
                notice = await self._news(change, notice)

    async def ListRuns(self, request: v1.ListRunsRequest, context: object) -> v1.ListRunsResponse:
        size, caller = page_size(request.page_size), CALLER.get()
        index = await self._database.all(layout.ACTIVE if request.active else layout.RUNS, v1.Run)
        named = (
            entry
            for entry in index.values()
            if request.name in ("", entry.name) and may(caller, Right.VIEW, entry.name)
        )
        places = sorted((f"{entry.create_time.ToMicroseconds():020}-{entry.id}" for entry in named), reverse=True)
        rest = [place for place in places if not request.page_token or place < request.page_token]
        page = rest[:size]
        runs = [await self._listed(place.partition("-")[2]) for place in page]
        return v1.ListRunsResponse(runs=runs, next_page_token=page[-1] if len(rest) > len(page) else "")

    async def CancelRun(self, request: v1.CancelRunRequest, context: object) -> v1.CancelRunResponse:
        return v1.CancelRunResponse(run=await self._set_state(request.run, v1.RUN_STATE_CANCELLED))

    async def ResumeRun(self, request: v1.ResumeRunRequest, context: object) -> v1.ResumeRunResponse:
        run = await self._set_state(request.run, v1.RUN_STATE_RUNNING)
        await starting.notify(self._bus, run.id)
        return v1.ResumeRunResponse(run=run, notice=await self._notice(run))

    async def ListLeads(self, request: v1.ListLeadsRequest, context: object) -> v1.ListLeadsResponse:
        reader = self._database.reader()
        backlog = await reader.get_or_empty((layout.LEADS, request.name), v1.Backlog)
        if not (backlog.entries or (await versions.read_head(reader, request.name)).latest):
            await config_of(self._catalog, reader, request.name)  # A mistyped name is an error, and not an empty list.
        return v1.ListLeadsResponse(backlog=backlog)

    async def _news(self, change: Change, told: str) -> str:
        """Waits for the run to change, or for a reason why it cannot that the watcher has not been told."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS):
                    await change.next()
                    return ""
            if (obstacle := await self._obstacle()) and obstacle != told:
                return obstacle

    async def _obstacle(self) -> str:
        try:
            await self._database.storage.require_room()
        except StorageFullError as error:
            return str(error)
        return ""

    async def _notice(self, run: v1.Run) -> str:
        """Read after the run is stored, so that of two which start at once, at least one is told."""
        if run.state != v1.RUN_STATE_RUNNING:
            return ""
        active = (await self._database.all(layout.ACTIVE, v1.Run)).values()
        others = [entry for entry in active if entry.name == run.name and entry.id != run.id]
        newest = sorted(others, key=lambda entry: entry.create_time.seconds)[-_NAMED_IN_NOTICE:]
        return overlap_notice(run, [await self._listed(entry.id) for entry in newest])

    async def _set_state(self, reference: str, state: v1.RunState.ValueType) -> v1.Run:
        run_id = await self._resolve(reference)

        async def change(transaction: Transaction) -> v1.Run:
            ledger = await Ledger.open(transaction, run_id)
            if ledger.run.state == v1.RUN_STATE_COMPLETED:
                raise RefusedError(f"Run {run_id} of {ledger.run.name} has completed. `preping build` starts another.")
            if state == v1.RUN_STATE_RUNNING and await transaction.has((layout.EXPIRED, run_id)):
                raise RefusedError(
                    f"Run {run_id} of {ledger.run.name} has expired (PREPING_RETENTION_DAYS), so it cannot be resumed. "
                    "`preping build` starts another."
                )
            if ledger.run.state == v1.RUN_STATE_FAILED:
                if state == v1.RUN_STATE_CANCELLED:
                    return ledger.run
                await results.forget_errors(ledger)
            await ledger.set_state(state)
            ledger.save()
            return ledger.run

        return await self._database.change(run_id, change)

    async def _resolve(self, reference: str) -> str:
        latest = await self._database.reader().get((layout.LATEST, reference), v1.Run)
        return latest.id if latest else reference

    async def _progress(self, run_id: str, since: int) -> v1.Progress:
        ledger = await Ledger.open(self._database.reader(), run_id, since=since)
        return v1.Progress(run=ledger.run, iterations=ledger.iterations)

    async def _listed(self, run_id: str) -> v1.Run:
        run = await read_run(self._database.reader(), run_id)
        if run.state == v1.RUN_STATE_RUNNING and time.time() - run.update_time.seconds > _STALLED_SECONDS:
            run.stalled = not await leases.held_keys(self._database, run_id)
        return run
