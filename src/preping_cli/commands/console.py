"""preping console."""

import gc
import secrets
import time
from contextlib import AsyncExitStack, suppress
from typing import Annotated

from typer import Option

from preping import v1
from preping.config.process import ProcessSettings, from_environment
from preping.errors import AuthenticationError, ConfigError, PrepingError
from preping.runtime.access import Right, require
from preping.runtime.address import Address
from preping.runtime.channel import Store
from preping.runtime.guard import hashed
from preping_cli.async_command import async_command
from preping_cli.embedded import open_store
from preping_cli.flags import Json
from preping_cli.listening import checked_interface, stop_signal, website
from preping_cli.output import tell, write, write_json_line
from preping_cli.web.hosts import is_loopback

_TEMPORARY_SECONDS = 7 * 86_400


@async_command
async def console(
    http: Annotated[str, Option(metavar="HOST:PORT", help="With port 0, the system chooses one.")] = "127.0.0.1:0",
    as_json: Json = False,
) -> None:
    # A deployment's public URL and certificate are not this console's.
    settings = from_environment().model_copy(update={"console_url": "", "tls_cert": None, "tls_key": None})
    interface = checked_interface("--http", http, guarded=True)
    if not is_loopback(interface):
        raise ConfigError(f"{http} is not loopback. To share a console, use `preping serve all --http`.")
    async with AsyncExitStack() as stack:
        store = await (_server(stack, settings) if settings.server else _home(stack, settings))
        # The link ends up in a browser's history, so it holds a stand-in that ends with this process.
        stand_in = secrets.token_hex(16) if store.token else ""
        aliases = {hashed(stand_in): store.token} if stand_in else {}
        web = website(stack, http, store, settings, stand_in, local_only=True, aliases=aliases)
        await stack.enter_async_context(web.serving)
        stopping = stop_signal()
        tell(f"The console for {settings.server or settings.home} is at this link. Ctrl-C stops it.")
        if as_json:
            write_json_line({"http": web.address, "console": web.link})
        else:
            write(f"{web.link}\n")
        gc.freeze()  # Or each full collection walks every loaded module, while requests wait.
        await stopping.wait()


async def _home(stack: AsyncExitStack, settings: ProcessSettings) -> Address:
    from preping_cli.local_builds import serving_home

    return await stack.enter_async_context(serving_home(settings.home))


async def _server(stack: AsyncExitStack, settings: ProcessSettings) -> Address:
    """Without a token, if the server needs one and none is set. The sign-in page then asks for it."""
    store, token = await stack.enter_async_context(open_store(settings)), settings.token
    try:
        require(caller := (await store.access.Identify(v1.IdentifyRequest())).identity, Right.VIEW)
        token = await _temporary_token(stack, store) if caller.anonymous else token
    except AuthenticationError:
        if token:
            raise
    return Address(settings.server, token, settings.tls, settings.tls_ca)


async def _temporary_token(stack: AsyncExitStack, store: Store) -> str:
    """A server with no tokens lets anyone make one, and a session needs one."""
    request = v1.CreateTokenRequest(token_name=f"console-{secrets.token_hex(4)}", grant=v1.Grant(role=v1.ROLE_ADMIN))
    request.expire_time.seconds = int(time.time()) + _TEMPORARY_SECONDS
    made = await store.access.CreateToken(request)

    async def revoke() -> None:
        with suppress(PrepingError):
            await store.access.RevokeToken(v1.RevokeTokenRequest(token_name=request.token_name))

    stack.push_async_callback(revoke)
    return made.secret
