"""FeedbackService: agents' real episodes wait here, and become a run a batch at a time. Proxies report here."""

import time

from preping import v1
from preping.config.catalog import Catalog
from preping.config.file import Config
from preping.errors import BudgetSpentError, RefusedError
from preping.runtime.bus import Bus
from preping_memory_store.environments import config_of
from preping_memory_store.playbooks import versions
from preping_memory_store.runs import starting
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction
from preping_memory_store.use import reports

MAX_WAITING = 1000


class Feedback(v1.FeedbackServiceServicer):
    def __init__(self, database: Database, catalog: Catalog, bus: Bus) -> None:
        self._database, self._catalog, self._bus = database, catalog, bus

    async def SubmitEpisode(self, request: v1.SubmitEpisodeRequest, context: object) -> v1.SubmitEpisodeResponse:
        name = request.name
        if not (await config_of(self._catalog, self._database.reader(), name)).online.enabled:
            raise RefusedError(f"The playbook of {name} is frozen. Its operator can set online.enabled.")
        episode = starting.cleaned(
            v1.Episode(task=v1.Task(instruction=request.instruction), trajectory=request.trajectory)
        )

        async def enqueue(transaction: Transaction) -> None:
            if request.request_id and not await transaction.is_first_sight(
                layout.SUBMISSIONS, f"{name} {request.request_id}"
            ):
                return
            queue = await transaction.get_or_empty((layout.FEEDBACK, name), v1.Feedback)
            if _count(queue) >= MAX_WAITING:
                raise BudgetSpentError(f"{MAX_WAITING:,} episodes are already waiting for {name}. Try again later.")
            queue.since = queue.since if _count(queue) else time.time()
            transaction.put(layout.waiting(name, str(queue.received)), episode)
            queue.received += 1
            transaction.put((layout.FEEDBACK, name), queue)

        await self._database.change(name, enqueue)
        return v1.SubmitEpisodeResponse()

    async def GetUsePolicy(self, request: v1.GetUsePolicyRequest, context: object) -> v1.GetUsePolicyResponse:
        online = (await config_of(self._catalog, self._database.reader(), request.name)).online
        return v1.GetUsePolicyResponse(enabled=online.leads, details=online.leads and online.lead_details)

    async def ReportUse(self, request: v1.ReportUseRequest, context: object) -> v1.ReportUseResponse:
        config = await config_of(self._catalog, reader := self._database.reader(), request.name)
        if not config.online.leads:
            raise RefusedError(f"{config.name} takes no reports of use. Its operator can set online.leads.")
        reports.check(request)
        await self._database.change(
            config.name, lambda transaction: reports.take_in(transaction, reader, config, request)
        )
        return v1.ReportUseResponse()

    async def waiting_names(self) -> list[str]:
        return [
            name for name, queue in (await self._database.all(layout.FEEDBACK, v1.Feedback)).items() if _count(queue)
        ]

    async def start_batch(self, name: str) -> None:
        config = await config_of(self._catalog, self._database.reader(), name)
        if run := await self._database.change(name, lambda transaction: _start_if_due(transaction, config)):
            await starting.notify(self._bus, run.id)


async def _start_if_due(transaction: Transaction, config: Config) -> v1.Run | None:
    name, online = config.name, config.online
    queue = await transaction.get_or_empty((layout.FEEDBACK, name), v1.Feedback)
    last = await transaction.get_or_empty(layout.run(queue.last_run_id), v1.Run)
    due = _count(queue) >= online.batch or time.time() - queue.since >= online.wait_seconds
    if not (online.enabled and _count(queue) and due) or last.state == v1.RUN_STATE_RUNNING:
        return None

    cells = [layout.waiting(name, episode_id) for episode_id in _take(queue, online.batch)]
    episodes = [episode for cell in cells if (episode := await transaction.get(cell, v1.Episode))]
    for cell in cells:
        transaction.delete(cell)
    # Batches build on one another while they wait for review, so that promoting the last serves them all.
    head = await versions.read_head(transaction, name)
    chained = last.version in head.held and last.live_at_start == head.live and not last.trial.iteration
    plan = starting.Plan(config, config.run_settings(), "feedback", False, last.version * chained, episodes)
    run = await starting.start(transaction, starting.run_id_for(name), plan) if episodes else None
    queue.since, queue.last_run_id = time.time(), (run or last).id
    transaction.put((layout.FEEDBACK, name), queue)
    return run


def _count(queue: v1.Feedback) -> int:
    return len(queue.waiting) + queue.received - queue.taken


def _take(queue: v1.Feedback, most: int) -> list[str]:
    """The ids of the oldest episodes, which leave the queue."""
    ids = queue.waiting[:most]
    del queue.waiting[:most]
    numbers = range(queue.taken, queue.received)[: most - len(ids)]
    queue.taken += len(numbers)
    return [*ids, *map(str, numbers)]
