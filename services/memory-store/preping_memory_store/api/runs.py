"""RunService: starting, following and stopping builds."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import AsyncIterator

from google.protobuf.json_format import MessageToDict

from preping import v1
from preping.config.catalog import Catalog
from preping.config.run import RunSettings
from preping.errors import ConfigError, InvalidRequestError, RefusedError
from preping.runtime.bus import Bus, Topic
from preping_memory_store import layout, leases, results, versions
from preping_memory_store.ledger import Ledger, index_entry, read_run
from preping_memory_store.transaction import Database, Transaction

_DEFAULT_PAGE, _MAX_PAGE = 100, 1000
_STALLED_SECONDS = 2 * leases.SECONDS
_WATCH_INTERVAL_SECONDS = 0.1


class Runs(v1.RunServiceServicer):
    def __init__(self, database: Database, catalog: Catalog, bus: Bus) -> None:
        self._database, self._catalog, self._bus = database, catalog, bus

    async def StartRun(self, request: v1.StartRunRequest, context: object) -> v1.StartRunResponse:
        settings = self._settings(request)
        seed = f"{request.name} {request.request_id or secrets.token_hex()}"
        run_id = hashlib.sha256(seed.encode()).hexdigest()[:10]

        async def start(transaction: Transaction) -> v1.Run:
            started = await transaction.get(layout.run(run_id), v1.Run)
            return started or await _create(transaction, run_id, request, settings)

        run = await self._database.change(run_id, start)
        await self._nudge(run)
        return v1.StartRunResponse(run=run)

    async def GetRun(self, request: v1.GetRunRequest, context: object) -> v1.GetRunResponse:
        return v1.GetRunResponse(progress=await self._progress(await self._resolve(request.run), since=1))

    async def WatchRun(self, request: v1.WatchRunRequest, context: object) -> AsyncIterator[v1.WatchRunResponse]:
        run_id, since = await self._resolve(request.run), 1
        with self._database.storage.watch(layout.run(run_id)) as change:
            while True:
                progress = await self._progress(run_id, since)
                yield v1.WatchRunResponse(progress=progress)
                if progress.run.state != v1.RUN_STATE_RUNNING:
                    return
                since = max(1, progress.run.iteration - 1)
                await asyncio.sleep(_WATCH_INTERVAL_SECONDS)
                await change.next()

    async def ListRuns(self, request: v1.ListRunsRequest, context: object) -> v1.ListRunsResponse:
        if not 0 <= request.page_size <= _MAX_PAGE:
            raise InvalidRequestError(f"page_size must be between 0 and {_MAX_PAGE}.")
        index = await self._database.all(layout.ACTIVE if request.active else layout.RUNS, v1.Run)
        named = (entry for entry in index.values() if request.name in ("", entry.name))
        places = sorted((f"{entry.create_time.ToMicroseconds():020}-{entry.id}" for entry in named), reverse=True)
        rest = [place for place in places if not request.page_token or place < request.page_token]
        page = rest[: request.page_size or _DEFAULT_PAGE]
        runs = [await self._listed(place.partition("-")[2]) for place in page]
        return v1.ListRunsResponse(runs=runs, next_page_token=page[-1] if len(rest) > len(page) else "")

    async def CancelRun(self, request: v1.CancelRunRequest, context: object) -> v1.CancelRunResponse:
        return v1.CancelRunResponse(run=await self._set_state(request.run, v1.RUN_STATE_CANCELLED))

    async def ResumeRun(self, request: v1.ResumeRunRequest, context: object) -> v1.ResumeRunResponse:
        run = await self._set_state(request.run, v1.RUN_STATE_RUNNING)
        await self._nudge(run)
        return v1.ResumeRunResponse(run=run)

    def _settings(self, request: v1.StartRunRequest) -> RunSettings:
        from preping.models.prices import require_prices  # The price table is slow to load, and most commands skip it.

        config = self._catalog[request.name]
        try:
            settings = config.run_settings(MessageToDict(request.settings))
        except ConfigError as error:
            raise InvalidRequestError(str(error)) from None
        require_prices(config.model, settings.practice)
        return settings

    async def _set_state(self, reference: str, state: v1.RunState.ValueType) -> v1.Run:
        run_id = await self._resolve(reference)

        async def change(transaction: Transaction) -> v1.Run:
            ledger = await Ledger.open(transaction, run_id)
            if ledger.run.state == v1.RUN_STATE_COMPLETED:
                raise RefusedError(f"Run {run_id} of {ledger.run.name} has completed. `preping build` starts another.")
            if ledger.run.state == v1.RUN_STATE_FAILED:
                if state == v1.RUN_STATE_CANCELLED:
                    return ledger.run
                await results.forget_errors(ledger)
            ledger.set_state(state)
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

    async def _nudge(self, run: v1.Run) -> None:
        await self._bus.publish(Topic.TRIGGERS, v1.Key(run_id=run.id).SerializeToString())


async def _create(transaction: Transaction, run_id: str, request: v1.StartRunRequest, settings: RunSettings) -> v1.Run:
    live = (await versions.read_head(transaction, request.name)).live
    draft = await versions.read_or_blank(transaction, request.name, 0 if request.fresh else live)
    run = v1.Run(
        id=run_id,
        name=request.name,
        settings=settings.to_struct(),
        gate=settings.gate.policy(),
        base_version=draft.version,
        live_at_start=live,
        bullets=len(draft.bullets),
    )
    run.create_time.GetCurrentTime()
    ledger = Ledger(transaction, run, [])
    ledger.set_state(v1.RUN_STATE_RUNNING)
    ledger.save()
    transaction.put(layout.draft(run_id), draft)
    transaction.put((layout.RUNS, run_id), index_entry(run))
    transaction.put((layout.LATEST, run.name), index_entry(run))
    return run
