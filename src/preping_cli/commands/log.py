"""preping log."""

from typing import Annotated

from typer import Argument, Option

from preping import v1
from preping.config.process import from_environment
from preping.errors import NotFoundError
from preping.plain import to_plain
from preping.text import shorten
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import MAX_INT32, Json
from preping_cli.output import local_time, say_json, say_table, tell


@async_command
async def log(
    name: Annotated[str, Argument(help="An environment. With none, the log of tokens and sign-ins.")] = "",
    limit: Annotated[int, Option(min=1, max=1000)] = 100,
    before: Annotated[
        int, Option(min=0, max=MAX_INT32, help="Only events with a lower number.", show_default=False)
    ] = 0,
    as_json: Json = False,
) -> None:
    async with open_store(from_environment()) as store:
        listing = await store.access.ListEvents(v1.ListEventsRequest(name=name, page_size=limit, before=before))
        if (
            name
            and not listing.events
            and not (await store.fleet.ListEnvironments(v1.ListEnvironmentsRequest(name=name))).environments
        ):
            raise NotFoundError(f"There is no environment named {name[:80]!r}. `preping playbooks` lists them.")
    if as_json:
        say_json(to_plain(listing))
    elif listing.events:
        say_table(("#", "time", "actor", "action", "version", "run", "detail"), map(_row, listing.events))
    else:
        tell("Nothing has been logged.")


def _row(event: v1.Event) -> tuple[object, ...]:
    what = (event.action, event.version or "-", event.run_id or "-", shorten(event.detail, 200))
    return event.number, local_time(event.time), event.actor, *what
