"""Embedded mode: the same services in this process, on an in-process bus and SQLite."""

import getpass
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import grpc

from preping import v1
from preping.config.catalog import Catalog
from preping.config.process import ProcessSettings
from preping.runtime.access import everywhere
from preping.runtime.address import Address
from preping.runtime.bus import Bus, MemoryBus
from preping.runtime.channel import Store, connect
from preping.runtime.guard import Guard
from preping.runtime.host import Host, Service
from preping_cli.logs import log_to_file
from preping_memory_store.service import MemoryStore
from preping_memory_store.storage.opening import open_storage
from preping_memory_store.storage.sqlite import SqliteStorage

# Long enough for an episode with slow tools. The deadline is there for a peer that has gone silent.
LONG_DEADLINE_SECONDS = 3600
_CLIENT_RETRY_SECONDS = 5


class _EndingStore(MemoryStore):
    """Ends its command when the disk is full or the file is damaged, where a service would wait."""

    async def background(self) -> None:
        assert isinstance(self.database.storage, SqliteStorage)
        raise await self.database.storage.failure()


@asynccontextmanager
async def embedded(
    home: Path,
    catalog: Catalog,
    others: Callable[[grpc.aio.Channel, Bus], Sequence[Service]] = lambda *_: (),
    share: Callable[[Address], None] = lambda _: None,
    *,
    ends_on_failure: bool = False,
) -> AsyncIterator[grpc.aio.Channel]:
    """Yields a channel to the memory store and to the services that `others` makes. `share` is told the way in."""
    # Other users of this machine can reach loopback too.
    guard, bus = Guard(), MemoryBus()
    token = guard.invent(local_user(v1.ROLE_SERVICE))
    async with open_storage(ProcessSettings.model_construct(home=home)) as storage:
        log_to_file(home)
        host = Host(guard)
        share(address := Address(f"127.0.0.1:{host.listen('127.0.0.1:0')}", token))
        store = (_EndingStore if ends_on_failure else MemoryStore)(storage, catalog, bus, guard)
        async with (
            connect(address, patience=0, deadline=None) as channel,
            host.running([store, *others(channel, bus)], bus),
        ):
            yield channel


@asynccontextmanager
async def open_store(settings: ProcessSettings, catalog: Catalog | None = None) -> AsyncIterator[Store]:
    """The server's store if there is one, and otherwise this machine's."""
    if settings.server:
        async with connect_to(settings.server, settings) as channel:
            yield Store(channel)
    else:
        async with embedded(settings.home, catalog or Catalog()) as channel:
            yield Store(channel)


def local_user(role: v1.Role.ValueType) -> v1.Identity:
    """Whoever can read PREPING_HOME may do anything with it. The name is for the audit log."""
    try:
        return everywhere(f"local:{getpass.getuser()}", role)
    except (KeyError, OSError):  # A container's user may have no name.
        return everywhere("local", role)


def connect_to(target: str, settings: ProcessSettings, deadline: float = 30) -> grpc.aio.Channel:
    address = Address(target, settings.token, settings.tls, settings.tls_ca)
    return connect(address, patience=_CLIENT_RETRY_SECONDS, deadline=deadline)
