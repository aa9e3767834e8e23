"""Where the console is, and the ways to sign in to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request

from preping_cli.web.hosts import name_in, names_loopback

if TYPE_CHECKING:
    from preping_cli.web.signin.provider import Provider


@dataclass(frozen=True)
class Site:
    # HOST:PORT, as it listens.
    address: str = "localhost"
    # Its public origin, if it has one.
    url: str = ""
    # Tokens that stay in this process, by the hash of what stands for each in a link.
    aliases: Mapping[str, str] = field(default_factory=dict, repr=False)
    provider: "Provider | None" = None

    def has_host(self, host: str) -> bool:
        return names_loopback(host) or name_in(host) in (name_in(self.address), urlsplit(self.url).hostname)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site
