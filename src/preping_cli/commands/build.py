"""preping build."""

import secrets
from typing import Annotated

from typer import Option

from preping import spending, v1
from preping.config.process import ProcessSettings, from_environment
from preping.config.run import PracticeSettings
from preping.plain import to_plain
from preping_cli.async_command import async_command
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import open_store
from preping_cli.flags import Assignments, BaseUrl, ConfigFile, Json, Mcp, Model, UseAgent, model_flags
from preping_cli.foreground import report_outcome, started, watch_run
from preping_cli.output import dollars, say, say_json, say_table
from preping_cli.summary import describe_reset, tell_tools
from preping_memory_store.runs.starting import run_id_for


@async_command
async def build(
    config: ConfigFile = None,
    mcp: Mcp = None,
    name: Annotated[str | None, Option(help="What to call the playbook.")] = None,
    sandbox: Annotated[bool, Option("--sandbox", help="The data is disposable: let practice use every tool.")] = False,
    allow: Annotated[list[str] | None, Option(metavar="TOOL", help="Permit a tool not marked read-only.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    agent: UseAgent = False,
    iterations: Annotated[
        int | None, Option(help="Iterations of practice. By default, until one finds nothing new.")
    ] = None,
    tasks: Annotated[int | None, Option(help="Tasks in each iteration.")] = None,
    assignments: Assignments = None,
    fresh: Annotated[bool, Option("--fresh", help="Start empty instead of from the live playbook.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the tools and estimate the cost. Call nothing.")] = False,
    as_json: Json = False,
) -> None:
    flags = {
        "name": name,
        "environment.sandbox": sandbox or None,
        **model_flags(model, base_url, agent),
        "practice.iterations": iterations,
        "practice.tasks": tasks,
    }
    source = ConfigSource.from_flags(config, mcp, allow or []).amended(flags, assignments or [])
    await (_dry_run(source, as_json) if dry_run else _build(source, fresh, as_json))


async def _build(source: ConfigSource, fresh: bool, as_json: bool) -> None:
    if (process := from_environment()).server:
        return await _build_at_server(source, fresh, process, as_json)
    from preping_cli.pipeline import agent_for, open_pipeline

    config = source.load()
    request = v1.StartRunRequest(name=config.name, fresh=fresh, request_id=secrets.token_hex(8))
    with agent_for(config, process.home, run_id_for(config.name, request.request_id)) as agent:
        async with open_pipeline(process.home, config, agent) as pipeline:
            tell_tools(await pipeline.check(config.run_settings()))
            source.save(process.home, run_id_for(config.name, request.request_id))  # No run without its way to resume.
            run = started(await pipeline.store.runs.StartRun(request))
            pipeline.runs.add(run.id)
            run = await watch_run(pipeline.store, run, process)
        return report_outcome(run, as_json)


async def _build_at_server(source: ConfigSource, fresh: bool, process: ProcessSettings, as_json: bool) -> None:
    name, settings = source.for_server()
    request = v1.StartRunRequest(name=name, settings=settings, fresh=fresh, request_id=secrets.token_hex(8))
    async with open_store(process) as store:
        run = await watch_run(store, started(await store.runs.StartRun(request)), process)
    report_outcome(run, as_json)


async def _dry_run(source: ConfigSource, as_json: bool) -> None:
    from preping_cli.estimate import estimate
    from preping_cli.pipeline import open_pipeline

    async with open_pipeline(from_environment().home, source.load()) as pipeline:
        toolset = await pipeline.toolset()
    usage = estimate(pipeline.config, toolset) if toolset.tools else []
    total = {
        "requests": sum(line.requests for line in usage),
        "tokens": spending.tokens(usage),
        "cost": spending.cost(usage),
    }
    if as_json:
        say_json(
            {
                "name": pipeline.config.name,
                **to_plain(toolset),
                "estimate": total | {"usage": list(map(to_plain, usage))},
            }
        )
        return
    used = [(tool.name, "yes", "read-only" if tool.read_only else "may write") for tool in toolset.tools]
    say_table(("tool", "used", "why"), used + [(tool.name, "no", tool.reason) for tool in toolset.withheld])
    if not all(tool.read_only for tool in toolset.tools):
        note = describe_reset(toolset.reset) if toolset.resets else "Writes will last, so episodes run one at a time."
        say(f"\n{note}")
    if usage:
        _say_estimate(usage, pipeline.config.run_settings().practice)


def _say_estimate(usage: list[v1.Usage], practice: PracticeSettings) -> None:
    cost = spending.cost(usage)
    say(
        f"\nEstimate for {practice.iterations} x {practice.tasks} tasks: about "
        f"{sum(line.requests for line in usage):,} requests, {round(spending.tokens(usage), -3):,} tokens, and "
        f"{'an unknown cost (set model.price)' if cost is None else dollars(cost)}."
    )
    say("It may be half or twice that. Caching lowers the cost, and reasoning raises it.")
    if spending.share_of(usage, practice) > 1:
        say("That is more than your cap, so the build would stop early.")
    elif not practice.is_capped:
        say("To cap it, set practice.max_cost or practice.max_tokens.")
