"""One run inside one transaction: its state, its open iterations and its counts."""

from dataclasses import dataclass
from typing import Self

from preping import spending, v1
from preping.errors import NotFoundError
from preping.runtime.access import ITSELF
from preping_memory_store import audit
from preping_memory_store.runs import schedule
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction

_ENDINGS = {v1.RUN_STATE_COMPLETED: "completed", v1.RUN_STATE_FAILED: "failed", v1.RUN_STATE_CANCELLED: "cancelled"}
_ACTIONS = {v1.RUN_STATE_RUNNING: "resume_run", v1.RUN_STATE_FAILED: "fail_run", v1.RUN_STATE_CANCELLED: "cancel_run"}


@dataclass
class Ledger:
    transaction: Transaction
    run: v1.Run
    iterations: list[v1.Iteration]

    @classmethod
    async def open(cls, transaction: Transaction, run_id: str, *, since: int | None = None) -> Self:
        """Loads the open iterations, and earlier ones from number `since`."""
        run = await read_run(transaction, run_id)
        first = max(1, min(run.iteration - schedule.OPEN_ITERATIONS + 1, since or run.iteration))
        numbers = range(first, run.iteration + 1)
        return cls(
            transaction,
            run,
            [await transaction.get_or_empty(layout.iteration(run_id, n), v1.Iteration) for n in numbers],
        )

    def due(self) -> list[v1.Key]:
        return schedule.due(self.run, self.iterations)

    def iteration(self, key: v1.Key) -> v1.Iteration:
        return next(iteration for iteration in self.iterations if iteration.number == key.iteration)

    def outcome(self, key: v1.Key) -> v1.Outcome:
        return self.iteration(key).outcomes[key.task - 1]

    async def count(self, more: v1.Totals) -> None:
        """Adds to the run's totals and to its environment's, in the same commit as whatever is being counted."""
        cell = (layout.TOTALS, self.run.name)
        overall = await self.transaction.get_for_update(cell, v1.Totals)
        for totals in (self.run.totals, overall):
            _add(totals, more)
        self.transaction.put(cell, overall)

    async def set_state(self, state: v1.RunState.ValueType, reason: str = "") -> None:
        ending = "held" if self.run.hold and state == v1.RUN_STATE_COMPLETED else _ENDINGS.get(state)
        counts = state != self.run.state and self.run.cause != "verify"
        await self.count(v1.Totals(endings={ending: 1} if ending and counts else {}))
        if self.run.state not in (v1.RUN_STATE_UNSPECIFIED, state) and (action := _ACTIONS.get(state)):
            actor = ITSELF.name if state == v1.RUN_STATE_FAILED else ""
            await audit.record(self.transaction, self.run.name, action, reason, run_id=self.run.id, actor=actor)
        self.run.state, self.run.reason = state, reason
        if state == v1.RUN_STATE_RUNNING:
            self.transaction.put((layout.ACTIVE, self.run.id), index_entry(self.run))
        else:
            self.transaction.delete((layout.ACTIVE, self.run.id))

    def save(self) -> None:
        self.run.update_time.GetCurrentTime()
        self.transaction.put(layout.run(self.run.id), self.run)
        for iteration in self.iterations:
            self.transaction.put(layout.iteration(self.run.id, iteration.number), iteration)


async def read_run(transaction: Transaction, run_id: str) -> v1.Run:
    if (run := await transaction.get(layout.run(run_id), v1.Run)) is None:
        raise NotFoundError(f"There is no run for {run_id[:80]!r}. `preping runs` lists them.")
    return run


async def read_indexed(transaction: Transaction, index: str, name: str) -> v1.Run | None:
    entry = await transaction.get((index, name), v1.Run)
    return entry and await read_run(transaction, entry.id)


def index_entry(run: v1.Run) -> v1.Run:
    return v1.Run(id=run.id, name=run.name, create_time=run.create_time)


def _add(totals: v1.Totals, more: v1.Totals) -> None:
    for field in ("fates", "calls", "endings", "rules"):
        for name, count in getattr(more, field).items():
            getattr(totals, field)[name] += count
    totals.experiments += more.experiments
    totals.trajectories += more.trajectories
    totals.duplicates += more.duplicates
    totals.dropped_operations += more.dropped_operations
    for usage in more.usage:
        spending.add(totals.usage, usage)
