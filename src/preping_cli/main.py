"""The command line: every command and flag."""

import os
import sys
from collections.abc import Coroutine
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from preping.errors import PrepingError

app = typer.Typer(
    help="Builds an agent's playbook for a tool server by practising on it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Name = Annotated[str, Argument(metavar="NAME", help="The playbook's name.")]
RunName = Annotated[str, Argument(metavar="NAME", help="A run's id, or a name for its latest run.")]
Version = Annotated[int, Option(min=0, max=2**31 - 1, help="A version other than the live one.", show_default=False)]
Model = Annotated[str | None, Option(help="The model's name. Its key is read from OPENAI_API_KEY.")]
BaseUrl = Annotated[str | None, Option(help="An OpenAI-compatible endpoint.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY.PATH=VALUE", help="Any key of preping.yaml.")]


class ExportFormat(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"


@app.command()
def build(
    config: Annotated[Path | None, Argument(help="A preping.yaml, or its folder. The default is here.")] = None,
    mcp: Annotated[str | None, Option(metavar="COMMAND_OR_URL", help="The MCP server, in place of a file.")] = None,
    name: Annotated[str | None, Option(help="What to call the playbook.")] = None,
    sandbox: Annotated[bool, Option("--sandbox", help="The data is disposable: let practice use every tool.")] = False,
    allow: Annotated[list[str] | None, Option(metavar="TOOL", help="Permit a tool not marked read-only.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    iterations: Annotated[int | None, Option(help="Rounds of practice.")] = None,
    tasks: Annotated[int | None, Option(help="Tasks in each round.")] = None,
    assignments: Assignments = None,
    fresh: Annotated[bool, Option("--fresh", help="Start empty instead of from the live playbook.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the tools that would be used, and call none.")] = False,
    as_json: Json = False,
) -> None:
    """Practise on a tool server and write its playbook."""
    from preping_cli.commands import building
    from preping_cli.source import Source

    flags = {
        "name": name,
        "environment.sandbox": sandbox or None,
        "model.name": model,
        "model.base_url": base_url,
        "practice.iterations": iterations,
        "practice.tasks": tasks,
    }
    source = Source.from_flags(config, mcp, allow or []).amended(flags, assignments or [])
    _run(building.dry_run(source, as_json) if dry_run else building.build(source, fresh, as_json))


@app.command()
def resume(
    run: RunName, model: Model = None, base_url: BaseUrl = None, assignments: Assignments = None, as_json: Json = False
) -> None:
    """Continue a run that was interrupted or failed."""
    from preping_cli.commands import building

    _run(building.resume(run, {"model.name": model, "model.base_url": base_url}, assignments or [], as_json))


@app.command()
def runs(
    name: Annotated[str, Argument(help="Only this playbook's runs.")] = "",
    limit: Annotated[int, Option(min=1, max=1000)] = 50,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    from preping_cli.commands import listing

    _run(listing.runs(name, limit, as_json))


@app.command()
def cancel(run: RunName, as_json: Json = False) -> None:
    """Stop a run. It can be resumed."""
    from preping_cli.commands import building

    _run(building.cancel(run, as_json))


@app.command()
def playbooks(as_json: Json = False) -> None:
    """List playbooks."""
    from preping_cli.commands import listing

    _run(listing.playbooks(as_json))


@app.command()
def show(name: Name, version: Version = 0, as_json: Json = False) -> None:
    """Print a playbook, ready for an agent's prompt."""
    from preping_cli.commands import reading

    _run(reading.show(name, version, as_json))


@app.command()
def export(
    name: Name,
    form: Annotated[ExportFormat | None, Option("--format", help="By default, what --out ends in.")] = None,
    out: Annotated[Path | None, Option(help="The file to write, instead of standard output.")] = None,
    version: Version = 0,
    as_json: Json = False,
) -> None:
    """Write a playbook as Markdown or JSON."""
    from preping_cli.commands import reading

    _run(reading.export(name, version, form, out, as_json))


@app.command("eval")
def evaluate(
    name: Name,
    tasks: Annotated[Path, Option(help="The tasks, as JSON Lines or CSV.")],
    version: Version = 0,
    against: Annotated[int, Option(min=0, max=2**31 - 1, help="Compare with this version instead of none.")] = 0,
    config: Annotated[Path | None, Option(help="By default, what the playbook was last built from.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    assignments: Assignments = None,
    journal: Annotated[Path | None, Option(help="Keep finished attempts in this file, and reuse them.")] = None,
    min_gain: Annotated[float | None, Option(metavar="POINTS", help="Fail if the playbook gains less.")] = None,
    min_pass_rate: Annotated[
        float | None, Option(metavar="PERCENT", min=0, max=100, help="Fail if fewer pass.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run the same tasks with and without a playbook."""
    from preping_cli.commands import evaluating
    from preping_cli.source import Source

    source = Source.from_flags(config, None, []) if config else Source(file=None)
    source = source.amended({"model.name": model, "model.base_url": base_url}, assignments or [])
    _run(
        evaluating.run(
            evaluating.Options(name, tasks, source, version, against, journal, min_gain, min_pass_rate), as_json
        )
    )


def main() -> None:
    # Otherwise gRPC's C core writes to standard error whenever a tool server is spawned.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        app(prog_name="preping")
    except PrepingError as error:
        from preping_cli.output import fail

        fail(error, as_json="--json" in sys.argv)
        sys.exit(1)


def _run(command: Coroutine[Any, Any, None]) -> None:
    import asyncio

    try:
        asyncio.run(command)
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise typer.Exit(130) from None
