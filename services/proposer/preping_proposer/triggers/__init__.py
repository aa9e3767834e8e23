"""Builds that nobody asks for: events about tool servers, and changes in their tool lists."""

import asyncio

from preping.runtime.bus import Topic
from preping.runtime.worker import Worker


async def run_triggers(worker: Worker) -> None:
    """Runs until cancelled."""
    from preping_proposer.triggers import webhook  # A build on a laptop does without these and their libraries.
    from preping_proposer.triggers.intake import Intake
    from preping_proposer.triggers.timers import Timers

    triggers, intake = worker.catalog.rules.triggers, Intake(worker)
    async with asyncio.TaskGroup() as loops:
        loops.create_task(worker.bus.consume(Topic.REGISTRY_EVENTS, "proposer", intake.receive))
        if triggers.webhook:
            loops.create_task(webhook.serve(triggers.webhook, intake))
        await Timers(worker, intake, loops).follow()
