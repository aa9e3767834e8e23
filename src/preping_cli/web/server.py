"""Runs the application beside the store."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from preping.config.process import ProcessSettings
from preping.errors import ConfigError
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
    if settings.tls_cert:
        _check_certificate(settings.tls_cert, settings.tls_key)
    async with (
        connect(replace(store, token=""), patience=0, deadline=_DEADLINE_SECONDS) as channel,
        http_server.serving(
            create_app(channel, local_only=local_only, site=site),
            listener,
            http=Protocol,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            access_log=False,
            server_header=False,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        ),
    ):
        yield


def _check_certificate(certificate: Path, key: Path | None) -> None:
    """uvicorn loads it in the background, where a failure would leave a port that never answers."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
    except OSError as error:
        raise ConfigError(f"--http cannot use PREPING_TLS_CERT and PREPING_TLS_KEY: {error}") from None
