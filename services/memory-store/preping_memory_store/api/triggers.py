"""TriggerService: which announcements and tool lists call for a run."""

import time
from functools import partial

import structlog

from preping import keys, v1
from preping.config.catalog import Catalog
from preping.config.file import NAME, Config
from preping.errors import InvalidRequestError
from preping.playbook import drift
from preping.playbook.size import is_locked
from preping.runtime.bus import Bus
from preping.tools import fingerprint
from preping_memory_store.environments import config_of
from preping_memory_store.playbooks import versions
from preping_memory_store.runs import daily_budget, starting
from preping_memory_store.runs.ledger import Ledger, read_indexed, read_run
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

log = structlog.get_logger()

# A server is often announced before it is up. The waits double, for about a day in all.
_FIRST_WAIT_SECONDS = 10
_ATTEMPTS = 13
_BUDGET_WAIT_SECONDS = 30


class Triggers(v1.TriggerServiceServicer):
    def __init__(self, database: Database, catalog: Catalog, bus: Bus) -> None:
        self._database, self._catalog, self._bus = database, catalog, bus

    async def Announce(self, request: v1.AnnounceRequest, context: object) -> v1.AnnounceResponse:
        if not (request.event_id and NAME.fullmatch(request.registration.name)):
            raise InvalidRequestError("An announcement needs an event id and a valid name.")
        return v1.AnnounceResponse(
            ignored=await self._database.change(request.registration.name, partial(_announce, request))
        )

    async def GetRegistration(self, request: v1.GetRegistrationRequest, context: object) -> v1.GetRegistrationResponse:
        cell = (layout.REGISTRATIONS, request.name)
        return v1.GetRegistrationResponse(registration=await self._database.reader().get(cell, v1.Registration))

    async def TakeAnnounced(self, request: v1.TakeAnnouncedRequest, context: object) -> v1.TakeAnnouncedResponse:
        appointments = await self._database.all(layout.APPOINTMENTS, v1.Appointment)
        due = sorted((each.time, name) for name, each in appointments.items() if each.time <= time.time())
        taken = [await self._database.change(name, partial(self._take, name)) for _, name in due]
        return v1.TakeAnnouncedResponse(registrations=filter(None, taken))

    async def ReportTools(self, request: v1.ReportToolsRequest, context: object) -> v1.ReportToolsResponse:
        run_id, appointment = starting.run_id_for(request.name), (layout.APPOINTMENTS, request.name)

        async def report(transaction: Transaction) -> v1.ReportToolsResponse:
            outdated = drift.outdated_tools(await versions.read_live(transaction, request.name), request.toolset)
            if not outdated.issubset(request.suspected):
                return v1.ReportToolsResponse(decision=v1.DECISION_UNCONFIRMED, outdated=sorted(outdated))
            decision = await self._decide(transaction, request, run_id)
            registration = await transaction.get((layout.REGISTRATIONS, request.name), v1.Registration)
            if registration and registration.revision == request.revision:
                if decision in (v1.DECISION_STARTED, v1.DECISION_UNCHANGED):
                    transaction.delete(appointment)
                else:
                    transaction.put(appointment, v1.Appointment())
            return v1.ReportToolsResponse(decision=decision)

        if (response := await self._database.change(request.name, report)).decision == v1.DECISION_STARTED:
            await starting.notify(self._bus, run_id)
        return response

    async def Repair(self, request: v1.RepairRequest, context: object) -> v1.RepairResponse:
        verified = await read_run(self._database.reader(), request.run_id)
        run_id = starting.run_id_for(verified.name, f"repair {verified.id}")
        decision = await self._database.change(verified.name, partial(self._repair, verified, run_id))
        if decision == v1.DECISION_STARTED:
            await starting.notify(self._bus, run_id)
        return v1.RepairResponse(decision=decision)

    async def GetPosition(self, request: v1.GetPositionRequest, context: object) -> v1.GetPositionResponse:
        position = await self._database.reader().get((layout.POSITIONS, request.registry), v1.Position)
        return v1.GetPositionResponse(position=position)

    async def SetPosition(self, request: v1.SetPositionRequest, context: object) -> v1.SetPositionResponse:
        await self._database.storage.commit(
            {}, {(layout.POSITIONS, request.registry): request.position.SerializeToString()}
        )
        return v1.SetPositionResponse()

    async def _take(self, name: str, transaction: Transaction) -> v1.Registration | None:
        """A server is not probed while nothing could come of it."""
        cell = (layout.APPOINTMENTS, name)
        appointment, latest = (
            await transaction.get(cell, v1.Appointment),
            await read_indexed(transaction, layout.BUILDS, name),
        )
        if not appointment or appointment.time > time.time() or (latest and latest.state == v1.RUN_STATE_RUNNING):
            return None
        registration = await transaction.get_or_empty((layout.REGISTRATIONS, name), v1.Registration)
        if appointment.attempts >= _ATTEMPTS or (config := self._catalog.rules.config_for(registration)) is None:
            log.warning("gave up on an announced server", environment=name, attempts=appointment.attempts)
            transaction.delete(cell)
            return None
        rehearsal = self._database.reader()
        if not await daily_budget.reserve(rehearsal, self._catalog.rules.triggers.daily, "", config.run_settings()):
            log.info("waiting for the daily budget", environment=name)
            transaction.put(cell, v1.Appointment(time=time.time() + _BUDGET_WAIT_SECONDS))
            return None
        wait = _FIRST_WAIT_SECONDS * 2**appointment.attempts
        transaction.put(cell, v1.Appointment(time=time.time() + wait, attempts=appointment.attempts + 1))
        return registration

    async def _repair(self, verified: v1.Run, run_id: str, transaction: Transaction) -> v1.Decision.ValueType:
        name, head = verified.name, await versions.read_head(transaction, verified.name)
        record = await transaction.get_or_empty(layout.record(keys.verification(verified.id)), v1.Record)
        results = (*record.verification.rules, *record.verification.recipes)
        failed = {each.id for each in results if each.state in (v1.RULE_STATE_OUTDATED, v1.RULE_STATE_BROKEN)}
        live = await versions.read_or_blank(transaction, name, head.live)
        failing = [bullet.id for bullet in live.bullets if bullet.id in failed and not is_locked(bullet)]
        latest = await read_indexed(transaction, layout.BUILDS, name) or v1.Run()
        if latest.state == v1.RUN_STATE_RUNNING:
            return v1.DECISION_BUSY
        # An earlier repair waits for review, or has failed. A timer must not pay for it again and again.
        if (
            not failing
            or head.live != verified.base_version
            or (latest.cause, latest.base_version) == ("repair", head.live)
        ):
            return v1.DECISION_UNCHANGED
        config = await config_of(self._catalog, transaction, name)
        settings = await daily_budget.reserve(
            transaction, self._catalog.rules.triggers.daily, run_id, config.run_settings()
        )
        if settings is None:
            return v1.DECISION_OVER_BUDGET
        await starting.start(transaction, run_id, starting.Plan(config, settings, "repair", failing=failing))
        return v1.DECISION_STARTED

    async def _decide(
        self, transaction: Transaction, request: v1.ReportToolsRequest, run_id: str
    ) -> v1.Decision.ValueType:
        config = await config_of(self._catalog, transaction, request.name)
        live = await versions.follow_tools(transaction, config.name, request.toolset)
        latest = await read_indexed(transaction, layout.BUILDS, config.name)
        if latest and latest.state == v1.RUN_STATE_RUNNING:
            return v1.DECISION_BUSY
        if not _needs_practice(config, request, live, latest):
            return v1.DECISION_UNCHANGED
        settings = await daily_budget.reserve(
            transaction, self._catalog.rules.triggers.daily, run_id, config.run_settings()
        )
        if settings is None:
            return v1.DECISION_OVER_BUDGET
        run = await starting.start(
            transaction, run_id, starting.Plan(config, settings, "registry" if request.revision else "watch")
        )
        run.fingerprint = fingerprint(request.toolset.tools)
        transaction.put(layout.run(run.id), run)
        return v1.DECISION_STARTED


def _needs_practice(config: Config, report: v1.ReportToolsRequest, live: v1.Playbook, latest: v1.Run | None) -> bool:
    announced = bool(report.revision)
    if not report.toolset.tools or (live.tools and not live.unpractised):
        return False
    if latest is None or not latest.fingerprint:
        return announced or (config.watch.first_build and latest is None)
    # After a failure only a new event tries again, or a timer would spend in a loop.
    unfinished = announced and latest.state != v1.RUN_STATE_COMPLETED
    return unfinished or latest.fingerprint != fingerprint(report.toolset.tools)


async def _announce(request: v1.AnnounceRequest, transaction: Transaction) -> str:
    news = request.registration
    known = await transaction.get((layout.REGISTRATIONS, news.name), v1.Registration)
    if not await transaction.is_first_sight(layout.EVENTS, request.event_id):
        return "duplicate"
    if known and known.server != news.server:
        return "name_taken"
    if known and news.HasField("event_time") and news.event_time.ToDatetime() < known.event_time.ToDatetime():
        return "stale"
    # Even the removal of an unknown server is kept, so that an older event cannot add it afterwards.
    news.revision = (known.revision if known else 0) + 1
    transaction.put((layout.REGISTRATIONS, news.name), news)
    if not news.removed:
        await versions.unarchive(transaction, news.name)
        transaction.put((layout.APPOINTMENTS, news.name), v1.Appointment())
    elif known:
        await _withdraw(transaction, news.name)
    return "unknown_server" if news.removed and not known else ""


async def _withdraw(transaction: Transaction, name: str) -> None:
    transaction.delete((layout.APPOINTMENTS, name))
    await versions.archive(transaction, name)
    for index in (layout.BUILDS, layout.LATEST):
        if (run := await read_indexed(transaction, index, name)) and run.state == v1.RUN_STATE_RUNNING:
            ledger = Ledger(transaction, run, [])
            await ledger.set_state(v1.RUN_STATE_CANCELLED, "Its tool server was removed.")
            ledger.save()
