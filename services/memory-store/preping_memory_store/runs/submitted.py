"""Episodes that a run was given, filed as if it had proposed and solved them.

Each step of a task rewrites its iteration, so they are spread over iterations of a bounded size.
"""

from collections.abc import Sequence
from math import ceil

from preping import keys, v1
from preping.config.run import RunSettings
from preping_memory_store.runs.ledger import Ledger
from preping_memory_store.storage import layout

PER_ITERATION = 50


def file(ledger: Ledger, episodes: Sequence[v1.Episode]) -> None:
    """Stores the records of every iteration ahead of it. The iterations are even, so that none is tiny."""
    run, transaction, count = ledger.run, ledger.transaction, ceil(len(episodes) / PER_ITERATION)
    transaction.delete(layout.submitted(run.id))
    for number in range(1, count + 1):
        own = episodes[len(episodes) * (number - 1) // count : len(episodes) * number // count]
        proposal = v1.Proposal(tasks=[episode.task for episode in own])
        transaction.put(layout.record(_proposal_key(run, number)), v1.Record(proposal=proposal))
        for place, episode in enumerate(own, start=1):
            key = v1.Key(run_id=run.id, iteration=number, task=place, stage=v1.STAGE_SOLVE)
            transaction.put(layout.record(key), v1.Record(trajectory=episode.trajectory))
            if episode.HasField("verdict") and not run.gate.off:
                transaction.put(layout.record(keys.at(key, v1.STAGE_VALIDATE)), v1.Record(verdict=episode.verdict))
    settings = RunSettings.of(run)
    practice = settings.practice.model_copy(update={"iterations": max(1, count)})
    run.settings.CopyFrom(settings.model_copy(update={"practice": practice}).to_struct())


async def next_records(ledger: Ledger) -> list[tuple[v1.Key, v1.Record]]:
    """What was filed for the run's next iteration, in the order of its stages."""
    run, transaction = ledger.run, ledger.transaction
    first = _proposal_key(run, run.iteration + 1)
    if not (run.submitted and (proposed := await transaction.get(layout.record(first), v1.Record))):
        return []
    filed = [(first, proposed)]
    for place in range(1, len(proposed.proposal.tasks) + 1):
        for stage in (v1.STAGE_SOLVE, v1.STAGE_VALIDATE):
            key = v1.Key(run_id=run.id, iteration=first.iteration, task=place, stage=stage)
            if record := await transaction.get(layout.record(key), v1.Record):
                filed.append((key, record))
    return filed


def _proposal_key(run: v1.Run, iteration: int) -> v1.Key:
    return v1.Key(run_id=run.id, iteration=iteration, stage=v1.STAGE_PROPOSE)
