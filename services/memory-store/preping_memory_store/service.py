"""The memory store as a service."""

import asyncio
from contextlib import suppress

import grpc

from preping import v1
from preping.config.catalog import Catalog
from preping.errors import NotFoundError
from preping.runtime.bus import Bus
from preping.runtime.guard import Guard
from preping.runtime.host import Service
from preping.runtime.periodic import every, logged
from preping_memory_store.api.access import Access
from preping_memory_store.api.feedback import Feedback
from preping_memory_store.api.fleet import Fleet
from preping_memory_store.api.playbooks import Playbooks
from preping_memory_store.api.records import Records
from preping_memory_store.api.runs import Runs
from preping_memory_store.api.triggers import Triggers
from preping_memory_store.api.versions import Versions
from preping_memory_store.credentials import Credentials
from preping_memory_store.runs import retention
from preping_memory_store.storage import Storage
from preping_memory_store.storage.transaction import Database

_BATCH_SECONDS = 1
_EXPIRY_SECONDS = 3600


class MemoryStore(Service):
    name = "memory-store"
    apis = (
        "PlaybookService",
        "RunService",
        "VersionService",
        "FeedbackService",
        "RecordService",
        "TriggerService",
        "AccessService",
        "FleetService",
    )
    # Watches never end by themselves, and their clients reconnect.
    grace_seconds = 1

    def __init__(self, storage: Storage, catalog: Catalog, bus: Bus, guard: Guard) -> None:
        self.database, self._catalog, self._bus = Database(storage), catalog, bus
        self._credentials = guard.directory = Credentials(self.database, guard.tokens)
        self._feedback = Feedback(self.database, catalog, bus)

    def register(self, server: grpc.aio.Server) -> None:
        v1.add_PlaybookServiceServicer_to_server(Playbooks(self.database), server)
        v1.add_RunServiceServicer_to_server(Runs(self.database, self._catalog, self._bus), server)
        v1.add_VersionServiceServicer_to_server(Versions(self.database), server)
        v1.add_FeedbackServiceServicer_to_server(self._feedback, server)
        v1.add_AccessServiceServicer_to_server(Access(self.database, self._credentials), server)
        v1.add_FleetServiceServicer_to_server(Fleet(self.database, self._catalog), server)
        v1.add_RecordServiceServicer_to_server(Records(self.database), server)
        v1.add_TriggerServiceServicer_to_server(Triggers(self.database, self._catalog, self._bus), server)


class ServedStore(MemoryStore):
    """One that is served, and so also does periodic work. A command's store lives only for that command."""

    def __init__(self, storage: Storage, catalog: Catalog, bus: Bus, guard: Guard, retention_days: float) -> None:
        super().__init__(storage, catalog, bus, guard)
        self._retention_days = retention_days

    async def background(self) -> None:
        await asyncio.gather(every(_BATCH_SECONDS, self._start_batches), every(_EXPIRY_SECONDS, self._expire))

    async def _start_batches(self) -> None:
        for name in await self._feedback.waiting_names():
            with logged("start_batch"), suppress(NotFoundError):  # A removed environment's episodes go on waiting.
                await self._feedback.start_batch(name)

    async def _expire(self) -> None:
        if self._retention_days:
            await retention.expire(self.database, self._retention_days)
