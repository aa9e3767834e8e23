"""preping eval."""

import asyncio
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from preping import v1
from preping.config.process import from_environment
from preping.errors import PrepingError
from preping.runtime.channel import Store
from preping.text import shorten
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import (
    MAX_INT32,
    Assignments,
    BaseUrl,
    Consumer,
    ConsumerUrl,
    Json,
    Model,
    Name,
    Requirements,
    Sample,
    SavedConfig,
    UseAgent,
    Version,
    consumer_flags,
    source_of,
)
from preping_cli.output import ReportedError, as_json_text, percent, save, say, say_json, tell
from preping_cli.pipeline import Pipeline, agent_for, open_pipeline
from preping_cli.standings import say_standing
from preping_eval.attempts import Attempt
from preping_eval.cases import Case
from preping_eval.evaluate import Evaluator
from preping_eval.exam_file import staleness
from preping_eval.journal import Journal
from preping_eval.proxied import proxied
from preping_eval.requirements import Requirement, unmet
from preping_eval.results import Arm, Standing, kept_at
from preping_eval.suites import Choice


class EvalFailedError(PrepingError, ReportedError):
    """An evaluation did not finish, or fell short of its gate."""


class Benchmark(StrEnum):
    BFCL = "bfcl"
    APPWORLD = "appworld"
    MCP_UNIVERSE = "mcp-universe"


class Delivery(StrEnum):
    PROMPT = "prompt"
    PROXY = "proxy"


@async_command
async def evaluate(
    name: Name,
    tasks: Annotated[Path | None, Option(help="The tasks, as JSON Lines or CSV, or a benchmark's own.")] = None,
    version: Version = 0,
    against: Annotated[int, Option(min=0, max=MAX_INT32, help="Compare with this version instead of none.")] = 0,
    delivery: Annotated[Delivery, Option(help="How the rules reach the agent.")] = Delivery.PROMPT,
    config: SavedConfig = None,
    model: Model = None,
    base_url: BaseUrl = None,
    agent: UseAgent = False,
    consumer: Consumer = None,
    consumer_url: ConsumerUrl = None,
    assignments: Assignments = None,
    benchmark: Annotated[Benchmark | None, Option(help="Score with a benchmark's own checks.")] = None,
    categories: Annotated[list[str] | None, Option("--category", help="Of BFCL. By default, all four.")] = None,
    python: Annotated[Path | None, Option(help="The interpreter that has mcpuniverse installed.")] = None,
    sample: Sample = 0,
    journal: Annotated[Path | None, Option(help="Keep finished attempts in this file, and reuse them.")] = None,
    min_gain: Annotated[float | None, Option(metavar="POINTS", help="Fail if the playbook gains less.")] = None,
    min_pass_rate: Annotated[
        float | None, Option(metavar="PERCENT", min=0, max=100, help="Fail if fewer pass.")
    ] = None,
    require: Requirements = None,
    as_json: Json = False,
) -> None:
    choice = Choice(tasks, benchmark or "", categories or [], python, sample)
    source = source_of(config, model, base_url, assignments, agent).amended(consumer_flags(consumer, consumer_url), [])
    requirements = list(map(Requirement.parse, require or ()))
    process = from_environment()
    async with open_store(process) as store:
        playbook = await store.playbook(name, version)
        baseline = await store.playbook(name, against) if against else v1.Playbook()
        playbooks = {"against" if against else "none": baseline, "playbook": playbook}
        practised = {arm: await _practised(store, each) if each.version else None for arm, each in playbooks.items()}
        source = await source.or_saved(store, process.home, name)
    loaded = source.load()
    behind_proxy = {
        arm: proxied(loaded, each) for arm, each in playbooks.items() if delivery == Delivery.PROXY and each.version
    }
    journal_path = journal or process.home / "evaluations" / f"{loaded.name}.log"
    with agent_for(loaded, process.home, str(journal_path.absolute()), deployed=True) as endpoint:
        async with open_pipeline(process.home, loaded, endpoint) as pipeline:
            evaluator = await evaluator_for(pipeline, choice, journal_path)
            chosen, arms = choice.among(evaluator.suite.cases), {}
            for arm, each in playbooks.items():
                if arm in behind_proxy:
                    async with open_pipeline(process.home, behind_proxy[arm], endpoint) as own:
                        other = await _evaluator(own, choice, journal_path, await own.toolset())
                        attempts = await other.evaluate(arm, choice.among(other.suite.cases), v1.Playbook())
                else:
                    attempts = await evaluator.evaluate(arm, chosen, each)
                arms[arm] = Arm(each.version, practised[arm], dict(zip(chosen, attempts, strict=True)))
    general, aimed = (
        Standing.of({task: case for task, case in chosen.items() if bool(case.rule) == is_aimed}, arms, evaluator.suite)
        for is_aimed in (False, True)
    )
    result = {
        "name": name,
        "consumer": loaded.model.deployed.for_role("solver").label,
        "delivery": delivery.value,
        "warnings": list(evaluator.warnings),
        **general.as_json(),
        **({"aimed": aimed.as_json()} if aimed.cases else {}),
    }
    if as_json:
        say_json(result)
    else:
        _say(general, aimed)
    kept_at(process.home, name).parent.mkdir(mode=0o700, exist_ok=True)
    save({kept_at(process.home, name): as_json_text(result)})
    if errors := [attempt.error for arm in arms.values() for attempt in arm.attempts.values() if attempt.error]:
        raise EvalFailedError(
            f"{len(errors)} attempts broke: {errors[0]} Run the same command again once that is mended."
        )
    if not journal:
        journal_path.unlink(missing_ok=True)
    _apply_gate(general if general.cases else aimed, requirements, min_gain, min_pass_rate)


async def evaluator_for(pipeline: Pipeline, choice: Choice, journal: Path) -> Evaluator:
    evaluator = await _evaluator(pipeline, choice, journal, toolset := await pipeline.toolset())
    warnings = [*filter(None, [staleness(evaluator.suite.cases, toolset)])]
    if not toolset.resets and not all(tool.read_only for tool in toolset.tools):
        warnings.append("This environment does not reset, so each task sees what earlier ones wrote.")
    for warning in warnings:
        tell(warning, "yellow")
    return replace(evaluator, warnings=warnings)


async def _evaluator(pipeline: Pipeline, choice: Choice, journal: Path, toolset: v1.Toolset) -> Evaluator:
    suite = await choice.load(config := pipeline.config, pipeline.channel, pipeline.pool, toolset)
    slots = asyncio.Semaphore(config.model.deployed.for_role("solver").concurrency)
    return Evaluator(suite, Journal(journal, config, toolset), slots, _tell)


async def _practised(store: Store, playbook: v1.Playbook) -> set[str]:
    """The tools called by the runs that a version descends from."""
    tools: set[str] = set()
    while playbook.run_id:
        run = await store.run(playbook.run_id)
        tools |= set(run.totals.calls)
        playbook = await store.playbook(run.name, run.base_version) if run.base_version else v1.Playbook()
    return tools


def _apply_gate(
    standing: Standing, requirements: list[Requirement], min_gain: float | None, min_pass_rate: float | None
) -> None:
    score, difference = standing.scores["playbook"], standing.difference
    if shortfall := unmet(requirements, difference):
        raise EvalFailedError(shortfall)
    if min_gain is not None and (difference.points or 0) < min_gain:
        raise EvalFailedError(f"The gain of {difference.points:+.1f} points is below --min-gain {min_gain:g}.")
    if min_pass_rate is not None and 100 * score.passed < min_pass_rate * score.total:
        raise EvalFailedError(f"{percent(score.pass_rate)} passed, below --min-pass-rate {min_pass_rate:g}.")


def _tell(arm: str, case: Case, attempt: Attempt) -> None:
    result, style = (
        ("error", "red") if attempt.error else ("passed", "green") if attempt.passed else ("failed", "yellow")
    )
    tell(f"  {arm:<8} {result:<7}{shorten(case.instruction, 120)}", style)


def _say(general: Standing, aimed: Standing) -> None:
    if general.cases:
        say_standing(general)
    if aimed.cases:
        say("\nAimed tasks. They show whether an agent avoids a trap that it has read of, and not the everyday gain.")
        say_standing(aimed)
