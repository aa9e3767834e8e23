"""preping verify."""

import asyncio
import secrets
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from preping import keys, v1
from preping.config.process import from_environment
from preping.errors import PrepingError
from preping.plain import to_plain
from preping.runtime.channel import Store
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import Json, Name, SavedConfig, Version, source_of
from preping_cli.formats import junit
from preping_cli.output import ReportedError, save, say, say_json, tell
from preping_cli.pipeline import Pipeline, open_pipeline

_STATES = ("holds", "outdated", "broken", "inconclusive", "skipped")


class VerificationFailedError(PrepingError, ReportedError):
    pass


@async_command
async def verify(
    name: Name,
    version: Version = 0,
    config: SavedConfig = None,
    report: Annotated[Path | None, Option("--junit", metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    source, process = source_of(config, None, None, None), from_environment()
    async with open_store(process) as store:
        playbook = await store.version(name, version)
        if process.server and not source.file:
            verification = await _run(store, playbook)
        else:
            loaded = (await source.or_saved(store, process.home, name)).amended({"name": name}, []).load()
            async with open_pipeline(process.home, loaded) as pipeline:
                verification = await (_alone(pipeline, playbook) if process.server else _run(pipeline.store, playbook))
    results = [to_plain(each) for each in (*verification.rules, *verification.recipes)]
    counts = dict.fromkeys(_STATES, 0) | Counter(each["state"] for each in results)
    if report:
        save({report: junit.write(name, results)})
    for thing in verification.left_behind:
        tell(f"Left behind: {thing}", "yellow")
    if as_json:
        say_json({"name": name, "version": playbook.version, **counts, **to_plain(verification)})
    else:
        for each in (each for each in results if each["reason"]):
            say(f"{each['state']} {each['id']}  {each['content']}\n  {each['reason']}")
        say(f"{counts['holds']} of {len(results)} checks and recipes hold.")
    if failing := counts["outdated"] + counts["broken"]:
        raise VerificationFailedError(f"{failing} no longer hold. `preping build --fresh` learns them again.")
    if counts["inconclusive"]:
        raise VerificationFailedError(
            f"{counts['inconclusive']} could not be decided, and say nothing about their rules."
        )


async def _alone(pipeline: Pipeline, playbook: v1.Playbook) -> v1.Verification:
    """A server's playbook against another environment than its own, so its store is not told."""
    request = v1.VerifyRequest(name=playbook.name, playbook=playbook)
    return (await v1.SolverServiceStub(pipeline.channel).Verify(request)).verification


async def _run(store: Store, playbook: v1.Playbook) -> v1.Verification:
    request = v1.StartRunRequest(
        name=playbook.name, verify=True, base_version=playbook.version, request_id=secrets.token_hex(8)
    )
    run = (await store.runs.StartRun(request)).run
    try:
        run = await store.ended(run.id)
    except asyncio.CancelledError:
        await store.runs.CancelRun(v1.CancelRunRequest(run=run.id))
        raise
    if run.state != v1.RUN_STATE_COMPLETED:
        raise PrepingError(f"The verification stopped. {run.reason}")
    return (await store.record(keys.verification(run.id))).verification
