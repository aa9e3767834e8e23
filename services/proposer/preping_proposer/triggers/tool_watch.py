"""Looks at tool lists, and lets the store decide whether one calls for a run."""

import asyncio

import structlog
from prometheus_client import Counter

from preping import v1
from preping.config.file import Config
from preping.playbook.drift import MOST_LOOKS
from preping.runtime.periodic import every, logged
from preping.runtime.worker import Worker

log = structlog.get_logger()
LOOKS = Counter("preping_tool_list_checks", "Looks at a tool list, by what they led to.", ["environment", "decision"])
_ANNOUNCEMENT_SECONDS = 1
_FIRST_LOOK_SECONDS = 5


async def follow_announcements(worker: Worker) -> None:
    async with asyncio.TaskGroup() as looks:

        async def take_announced() -> None:
            for each in (await worker.store.triggers.TakeAnnounced(v1.TakeAnnouncedRequest())).registrations:
                looks.create_task(_look(worker, each.name, each.revision))

        await every(_ANNOUNCEMENT_SECONDS, take_announced)


async def watch(worker: Worker, config: Config) -> None:
    seconds = config.watch.seconds
    # A server that is installed with us may not be up yet.
    while config.watch.first_build and not await _look(worker, config.name):  # noqa: ASYNC110
        await asyncio.sleep(min(seconds, _FIRST_LOOK_SECONDS))
    while True:
        await asyncio.sleep(seconds)
        await _look(worker, config.name)


async def _look(worker: Worker, name: str, revision: int = 0) -> bool:
    """Looks again while the store wants a change confirmed, since a list may be incomplete for a moment."""
    with logged("look at tools", environment=name):
        report = v1.ReportToolsRequest(name=name, revision=revision)
        for _ in range(MOST_LOOKS):
            if report.suspected:
                await asyncio.sleep((await worker.config(name)).watch.confirm_seconds)
            report.toolset.CopyFrom((await worker.solver.ListTools(v1.ListToolsRequest(name=name))).toolset)
            response = await worker.store.triggers.ReportTools(report)
            decision = v1.Decision.Name(response.decision).removeprefix("DECISION_").lower()
            log.info("looked at tools", environment=name, decision=decision, tools=len(report.toolset.tools))
            LOOKS.labels(name, decision).inc()
            report.suspected[:] = response.outdated
            if not report.suspected:
                break
        return True
    LOOKS.labels(name, "failed").inc()
    return False
