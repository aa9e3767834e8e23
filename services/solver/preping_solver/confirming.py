"""A tool list may be incomplete for a moment, so a survey believes a change only when it has seen it twice."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from preping.playbook.drift import MOST_LOOKS, outdated_tools
from preping.runtime.job import Job
from preping_solver.scheduler import Scheduler
from preping_solver.session import Session


@asynccontextmanager
async def confirmed_session(scheduler: Scheduler, job: Job) -> AsyncIterator[Session]:
    """One whose tools are those of the run's draft, or differ only where the previous session's did."""
    draft, suspected = await job.draft(), set[str]()
    for look in range(1, MOST_LOOKS + 1):
        async with scheduler.session(job.config, job.run.id, lasting=False) as session:
            if (outdated := outdated_tools(draft, session.toolset)) <= suspected or look == MOST_LOOKS:
                yield session
                return
        suspected = outdated
        await asyncio.sleep(job.config.watch.confirm_seconds)
