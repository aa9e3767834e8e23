"""The ports of a command that serves until it is stopped."""

import asyncio
import ipaddress
import signal
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import ConfigError
from preping.runtime.access import ITSELF
from preping.runtime.address import Address
from preping.runtime.guard import Guard
from preping.runtime.host import Host
from preping_cli.embedded import local_user
from preping_cli.web.hosts import is_loopback

if TYPE_CHECKING:
    from preping_cli.web.signin.provider import Provider


@dataclass(frozen=True)
class Website:
    address: str
    # To the console. It signs a person in if the process has made up a token.
    link: str
    # To be entered once the store runs.
    serving: AbstractAsyncContextManager[None]


def website_beside(
    stack: AsyncExitStack, listen: str, host: Host, guard: Guard, settings: ProcessSettings, *, insecure: bool
) -> Website:
    """For the store that `host` will run. Even an open server's console needs a token."""
    interface = checked_interface("--http", listen, guarded=insecure or not guard.is_open)
    token = guard.invent(local_user(v1.ROLE_ADMIN)) if guard.is_open else ""
    local_only = guard.is_open and is_loopback(interface)
    store, provider = Address(private_port(host)), _provider(settings, guard)
    return website(stack, listen, store, settings, token, local_only=local_only, provider=provider)


def website(
    stack: AsyncExitStack,
    listen: str,
    store: Address,
    settings: ProcessSettings,
    token: str,
    *,
    local_only: bool,
    aliases: Mapping[str, str] | None = None,
    provider: "Provider | None" = None,
) -> Website:
    """Takes the port now. `token` is for the link."""
    from preping.runtime import http_server
    from preping_cli.web.server import serving
    from preping_cli.web.site import Site

    listener = stack.enter_context(http_server.listen(listen, "--http"))
    bound, port = listener.getsockname()[:2]
    site = Site(with_port(listen, port), settings.console_url, aliases or {}, provider)
    reachable = f"localhost:{port}" if ipaddress.ip_address(bound).is_unspecified else site.address
    url = site.url or f"{'https' if settings.tls_cert else 'http'}://{reachable}"
    link = f"{url}/sign-in?token={token}" if token else url
    return Website(site.address, link, serving(listener, store, settings, site, local_only=local_only))


def checked_interface(flag: str, listen: str, *, guarded: bool) -> str:
    interface, _, port = listen.rpartition(":")
    if not (interface and port.isdecimal() and int(port) < 2**16):
        raise ConfigError(f"{flag} takes HOST:PORT, such as 127.0.0.1:7070, and not '{listen}'.")
    if not (guarded or is_loopback(interface.strip("[]"))):
        raise ConfigError(
            f"Anyone who can reach {listen} could read and start runs. "
            "Set PREPING_AGENT_TOKEN, PREPING_OPERATOR_TOKEN and PREPING_SERVICE_TOKEN, or pass --insecure."
        )
    return interface.strip("[]")


def with_port(listen: str, port: int) -> str:
    return f"{listen.rpartition(':')[0]}:{port}"


def private_port(host: Host) -> str:
    """For callers in this process, because the certificate need not name loopback."""
    return f"127.0.0.1:{host.listen('127.0.0.1:0')}"


def stop_signal() -> asyncio.Event:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping


def _provider(settings: ProcessSettings, guard: Guard) -> "Provider | None":
    if not (settings.oidc_issuer or settings.oidc_client_id or settings.oidc_groups):
        return None
    if guard.is_open:
        raise ConfigError(
            "OIDC would keep nobody out of a server that has no tokens. "
            "Set PREPING_OPERATOR_TOKEN and PREPING_SERVICE_TOKEN."
        )
    from preping_cli.web.signin.provider import Provider

    return Provider(settings, voucher=guard.invent(ITSELF))
