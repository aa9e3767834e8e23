"""Follows a run in the foreground, for build and resume, and reports how it ended."""

import asyncio
import gc
import signal
from contextlib import suppress

from preping import v1
from preping.config.process import ProcessSettings
from preping.config.run import RunSettings
from preping.errors import PrepingError, RefusedError
from preping.runtime.channel import Store
from preping_cli.output import ReportedError, say_json, tell
from preping_cli.progress import follow
from preping_cli.summary import run_as_json, say_summary, warn_if_over_budget


class RunStoppedError(PrepingError, ReportedError):
    """A run ended without a playbook."""


def started(response: v1.StartRunResponse | v1.ResumeRunResponse) -> v1.Run:
    if response.notice:
        tell(response.notice, "yellow")
    return response.run


async def watch_run(store: Store, run: v1.Run, process: ProcessSettings) -> v1.Run:
    practice = RunSettings.of(run).practice
    start = f", from version {run.base_version}" if run.base_version else ""
    tell(f"Run {run.id} of {run.name}: {practice.iterations} x {practice.tasks} tasks{start}.")
    if run.base_version:
        warn_if_over_budget(await store.version(run.name, run.base_version), RunSettings.of(run).playbook.max_tokens)
    task = asyncio.current_task()
    assert task is not None
    signal.signal(signal.SIGTERM, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))
    gc.freeze()  # Or each full collection walks every loaded module, while episodes wait.
    try:
        return await follow(store, run.id)
    except asyncio.CancelledError:
        if process.server:
            tell(f"The run goes on at the server. `preping resume {run.name}` follows it; `preping cancel` stops it.")
        else:
            with suppress(RefusedError):
                await store.runs.CancelRun(v1.CancelRunRequest(run=run.id))
            tell(f"Interrupted. Finished work is kept: `preping resume {run.name}` goes on from here.")
        raise


def report_outcome(run: v1.Run, as_json: bool) -> None:
    if as_json:
        say_json(run_as_json(run))
    if run.state != v1.RUN_STATE_COMPLETED:
        cause = (run.reason or "The run was cancelled").rstrip(".")
        raise RunStoppedError(f"{cause}. `preping resume {run.name}` goes on from here.")
    if not as_json:
        say_summary(run)
