"""preping token."""

import time
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from preping import v1
from preping.config.process import from_environment
from preping.plain import to_plain
from preping.runtime.access import GRANTABLE, role_name
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import Json
from preping_cli.output import local_time, say_json, say_result, say_table, tell

app = Typer(no_args_is_help=True)

TokenName = Annotated[str, Argument(metavar="NAME", help="Whose it is. The audit log shows this name.")]


class Role(StrEnum):
    AGENT = "agent"
    FEEDBACK = "feedback"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@app.command()
@async_command
async def create(
    name: TokenName,
    role: Annotated[Role, Option(help="What it may do.")],
    environments: Annotated[
        list[str] | None,
        Option(
            "--environment", metavar="PATTERN", help="Where, such as 'billing-*'. By default, everywhere. May repeat."
        ),
    ] = None,
    days: Annotated[int, Option(min=0, max=36_500, help="It expires after this many.", show_default=False)] = 0,
    as_json: Json = False,
) -> None:
    """Make a token, and print its secret once."""
    request = v1.CreateTokenRequest(token_name=name, grant=v1.Grant(role=GRANTABLE[role], environments=environments))
    if days:
        request.expire_time.seconds = int(time.time()) + days * 86_400
    async with open_store(from_environment()) as store:
        made = await store.access.CreateToken(request)
    tell("Keep this secret now. It cannot be shown again.")
    say_result(made.secret, to_plain(made), as_json)


@app.command("list")
@async_command
async def list_tokens(as_json: Json = False) -> None:
    """List the named tokens."""
    async with open_store(from_environment()) as store:
        listing = await store.access.ListTokens(v1.ListTokensRequest())
    if as_json:
        say_json(to_plain(listing))
    elif listing.tokens:
        say_table(("name", "role", "environments", "made", "by", "expires"), map(_row, listing.tokens))
    else:
        tell("There are no named tokens. `preping token create` makes one.")


@app.command()
@async_command
async def revoke(name: TokenName, as_json: Json = False) -> None:
    """End a token, and the sessions that it started."""
    async with open_store(from_environment()) as store:
        await store.access.RevokeToken(v1.RevokeTokenRequest(token_name=name))
    say_result(f"Revoked {name}.", {"name": name, "revoked": True}, as_json)


def _row(token: v1.Token) -> tuple[str, ...]:
    (grant,), expiry = token.identity.grants, local_time(token.expire_time) if token.HasField("expire_time") else "-"
    scope = (role_name(grant.role), ", ".join(grant.environments))
    return token.identity.name, *scope, local_time(token.create_time), token.created_by, expiry
