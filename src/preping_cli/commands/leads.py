"""preping leads."""

from typing import Annotated

from typer import Argument

from preping import v1
from preping.config.process import from_environment
from preping.plain import to_plain
from preping.text import shorten
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import Json
from preping_cli.output import local_time, say_json, say_table, tell


@async_command
async def leads(name: Annotated[str, Argument(help="The playbook's name.")], as_json: Json = False) -> None:
    async with open_store(from_environment()) as store:
        backlog = (await store.runs.ListLeads(v1.ListLeadsRequest(name=name))).backlog
    if as_json:
        say_json(to_plain(backlog))
    elif backlog.entries:
        entries = sorted(backlog.entries, key=lambda entry: -entry.lead.count)
        say_table(("tool", "arguments", "count", "last reported", "error"), map(_row, entries))
        tell(f"The next build looks into those with a count of {backlog.min_count} or more, where it may experiment.")
    else:
        tell("No leads are waiting. `preping proxy` reports them where online.leads is on.")


def _row(entry: v1.Backlog.Entry) -> tuple[object, ...]:
    lead = entry.lead
    arguments = ", ".join(lead.arguments) or "-"
    return lead.tool, arguments, lead.count, local_time(entry.report_time), shorten(lead.error, 80) or "-"
