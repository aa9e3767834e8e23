"""Shows a run as it goes: a line for each task that ends, and where the whole stands."""

import asyncio
import time

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from preping import keys, v1
from preping.config.run import RunSettings
from preping.diagnostics import Diagnostics
from preping.errors import UnavailableError
from preping.gate import ADMITTED, fate_name
from preping.runtime.channel import Store
from preping.text import printable, shorten
from preping_cli.output import dollars, messages, percent, tell
from preping_cli.summary import describe_reset

_STYLES = {v1.FATE_SOLVED: "green", v1.FATE_FAILED: "cyan", v1.FATE_ERROR: "red"}
_STAGES_PER_TASK = 5


async def follow(store: Store, run_id: str) -> v1.Run:
    """Returns the run once it has ended. It outlasts a restart of the store."""
    spinner = Spinner("dots", "starting")
    view = _View(spinner)
    with Live(spinner, console=messages, transient=True, refresh_per_second=4, redirect_stdout=False):
        while True:
            try:
                async for update in store.runs.WatchRun(v1.WatchRunRequest(run=run_id)):
                    view.show(update.progress)
                    if update.notice:
                        tell(update.notice, "yellow")
                    if update.progress.run.state != v1.RUN_STATE_RUNNING:
                        return update.progress.run
            except UnavailableError:
                spinner.update(text="waiting for the store")
                await asyncio.sleep(0.5)


class _View:
    def __init__(self, spinner: Spinner) -> None:
        self._spinner = spinner
        self._shown: set[str] = set()
        self._closed: set[int] = set()
        self._studied: set[int] = set()
        self._told_of_leak = False
        self._start: tuple[float, float] | None = None

    def show(self, progress: v1.Progress) -> None:
        status = self._status(progress)
        for iteration in progress.iterations:
            for outcome in iteration.outcomes:
                if outcome.fate and outcome.task.id not in self._shown:
                    self._shown.add(outcome.task.id)
                    messages.print(_line(outcome, iteration.trial))
            if iteration.number not in self._closed and all(outcome.fate for outcome in iteration.outcomes):
                self._closed.add(iteration.number)
                if iteration.number >= progress.run.iteration - 1 and not iteration.trial:
                    tell(f"iteration {iteration.number}/{_iterations(progress.run)} judged · {status}", "bold")
        run = progress.run
        for study in (study for study in run.studies if not (study.stage or study.number in self._studied)):
            self._studied.add(study.number)
            tell(f"study {study.number} ended · experiments {run.totals.experiments} · bullets {run.bullets}")
        if run.reset == v1.RESET_LEAKS and not self._told_of_leak:
            self._told_of_leak = True
            tell(describe_reset(run.reset), "yellow")
        stage = "trial" if run.trial.iteration else f"iteration {max(1, run.iteration)}/{_iterations(run)}"
        if not run.iteration and (steps := [keys.stage_name(study.stage) for study in run.studies if study.stage]):
            stage, status = "experimenting", f"{run.totals.experiments} run · next: {', '.join(dict.fromkeys(steps))}"
        self._spinner.update(text=Text(f"{stage} · {status}"))

    def _status(self, progress: v1.Progress) -> str:
        run, figures = progress.run, Diagnostics.of(progress.run)
        parts = [
            f"admitted {figures.admitted}/{figures.judged} ({percent(figures.admission_rate)})",
            f"tools {figures.unique_tools}/{len(run.tools)}",
            f"cost {dollars(figures.cost)}",
            self._time_left(progress),
        ]
        return " · ".join(parts)

    def _time_left(self, progress: v1.Progress) -> str:
        done = share_done(progress)
        self._start = self._start or (time.monotonic(), done)
        began, done_then = self._start
        if done <= done_then:
            return "time left unknown"
        seconds = (time.monotonic() - began) * max(0, 1 - done) / (done - done_then)
        return f"about {seconds / 60:.0f} min left" if seconds >= 90 else f"about {seconds:.0f} s left"


def share_done(progress: v1.Progress) -> float:
    if not progress.iterations:
        return 0
    current = progress.iterations[-1]
    ended = [each.fate not in (v1.FATE_UNSPECIFIED, *ADMITTED) for each in current.outcomes]
    shares = [
        1 if over else len(each.done) / _STAGES_PER_TASK for each, over in zip(current.outcomes, ended, strict=True)
    ]
    # The extra one stands for the proposal.
    return (current.number - 1 + (1 + sum(shares)) / (1 + len(shares))) / _iterations(progress.run)


def _iterations(run: v1.Run) -> int:
    return RunSettings.of(run).practice.iterations


def _line(outcome: v1.Outcome, in_trial: bool) -> Text:
    arm = "live" if keys.for_task(outcome.task.id, v1.STAGE_SOLVE).task % 2 else "draft"
    return Text.assemble(
        (f"  trial, {arm:<5}" if in_trial else "", "dim"),
        (f"  {fate_name(outcome.fate):<11}", _STYLES.get(outcome.fate, "yellow")),
        printable(shorten(outcome.task.instruction, 120)),
        (printable(f"  ({shorten(outcome.reason, 140)})") if outcome.reason else "", "dim"),
    )
