"""preping versions, diff, promote and rollback."""

from typing import Annotated

from typer import Argument

from preping import v1
from preping.config.process import from_environment
from preping.plain import to_plain
from preping_cli.async_command import async_command
from preping_cli.changes import report_difference
from preping_cli.embedded import open_store
from preping_cli.flags import MAX_INT32, Json, Name, Version
from preping_cli.output import local_time, say_json, say_result, say_table

Number = Annotated[int, Argument(min=0, max=MAX_INT32, show_default=False)]


@async_command
async def versions(name: Name, as_json: Json = False) -> None:
    async with open_store(from_environment()) as store:
        listing = await store.versions.ListVersions(v1.ListVersionsRequest(name=name))
    if as_json:
        say_json({**to_plain(listing.head), "versions": to_plain(listing)["versions"]})
        return

    def row(each: v1.VersionSummary) -> tuple[object, ...]:
        states = dict.fromkeys(listing.head.rejected, "rejected") | dict.fromkeys(
            listing.head.held, f"held: {each.hold}"
        )
        state = "live" if each.version == listing.head.live else states.get(each.version, "")
        return each.version, local_time(each.create_time), each.bullets, each.pending, each.note, state

    say_table(("version", "made", "bullets", "pending", "by", "state"), map(row, listing.versions))


@async_command
async def diff(name: Name, old: Number = 0, new: Number = 0, as_json: Json = False) -> None:
    async with open_store(from_environment()) as store:
        new = new or (await store.versions.ListVersions(v1.ListVersionsRequest(name=name))).head.latest
        after = await store.version(name, new)
        before = await store.version(name, old) if (old := old or after.live_then) else v1.Playbook()
    report_difference(before, after, f"From version {old} to {new} of {name}:", as_json)


@async_command
async def promote(name: Name, number: Number = 0, version: Version = 0, as_json: Json = False) -> None:
    version = number or version
    async with open_store(from_environment()) as store:
        _say_live((await store.versions.Promote(v1.PromoteRequest(name=name, version=version))).head, as_json)


@async_command
async def rollback(name: Name, as_json: Json = False) -> None:
    async with open_store(from_environment()) as store:
        # Named, so that a call that is repeated after a lost reply does not go back twice.
        live = (await store.versions.ListVersions(v1.ListVersionsRequest(name=name))).head.live
        _say_live((await store.versions.Rollback(v1.RollbackRequest(name=name, expected_live=live))).head, as_json)


def _say_live(head: v1.PlaybookHead, as_json: bool) -> None:
    say_result(f"Version {head.live} of {head.name} is live, with {head.bullets} bullets.", to_plain(head), as_json)
