"""Runs the application beside the store."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from preping.config.process import ProcessSettings
from preping.runtime import http_server
from preping.runtime.address import Address
from preping.runtime.channel import connect
from preping_cli.web.app import create_app
from preping_cli.web.protocol import MAX_HEAD_BYTES, Protocol
from preping_cli.web.site import Site

_DEADLINE_SECONDS = 10


@asynccontextmanager
async def serving(
    listener: socket.socket, store: Address, settings: ProcessSettings, site: Site, *, local_only: bool
) -> AsyncIterator[None]:
    """The channel to `store` gets no token, so each call has only its caller's own."""
    async with (
        connect(replace(store, token=""), patience=0, deadline=_DEADLINE_SECONDS) as channel,
        http_server.serving(
            create_app(channel, local_only=local_only, site=site),
            listener,
            settings.tls_cert,
            settings.tls_key,
            http=Protocol,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            access_log=False,
            server_header=False,
        ),
    ):
        yield
