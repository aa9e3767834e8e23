"""preping review."""

from typing import Annotated

from typer import Option

from preping import v1
from preping.config.process import from_environment
from preping.errors import InvalidRequestError
from preping.plain import to_plain
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import Json, Name, Version
from preping_cli.output import say, say_json, say_result


@async_command
async def review(
    name: Name,
    version: Version = 0,
    accept: Annotated[bool, Option("--accept", help="Make it live, without the changes that you reject.")] = False,
    rejected: Annotated[
        list[str] | None, Option("--reject", metavar="ID", help="With --accept: leave this change out. May repeat.")
    ] = None,
    discard: Annotated[bool, Option("--discard", help="Set the whole version aside, and ban no rule.")] = False,
    reason: Annotated[str, Option(help="For the log. --reject and --discard need one.")] = "",
    as_json: Json = False,
) -> None:
    if (rejected and not accept) or (accept and discard):
        raise InvalidRequestError("Give --accept, with --reject for each change to leave out, or else --discard.")
    if (accept or discard) and not version:
        raise InvalidRequestError("Name the --version that you have read, since a later one may be held by now.")
    async with open_store(from_environment()) as store:
        held = await store.versions.GetReview(v1.GetReviewRequest(name=name, version=version))
        if not (accept or discard):
            say_json(to_plain(held)) if as_json else _show(held)
            return
        request = v1.ReviewRequest(name=name, version=version, expected_live=held.head.live, discard=discard)
        request.reason = reason
        request.decisions.extend(v1.ChangeDecision(bullet_id=each, reject=True) for each in rejected or ())
        head = (await store.versions.Review(request)).head
    moved = f"Version {head.live} of {name} is live, with {head.bullets} bullets."
    say_result(moved if head.live != held.head.live else "Nothing went live.", to_plain(head), as_json)


def _show(held: v1.GetReviewResponse) -> None:
    name, number = held.head.name, held.version.version
    say(f"Version {number} of {name} is held: {held.version.hold}.")
    for change in held.changes:
        for sign, bullet in (("-", change.before), ("+", change.after)):
            if bullet.id:
                say(f"{sign} {bullet.id}  {bullet.content}")
    say(f"\nSee the evidence: preping report {held.run_id}")
    say(f"Make it live:     preping review {name} --version {number} --accept [--reject ID --reason TEXT]")
