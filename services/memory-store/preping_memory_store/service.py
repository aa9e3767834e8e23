"""The memory store as a service."""

import grpc

from preping import v1
from preping.config.catalog import Catalog
from preping.runtime.bus import Bus
from preping.runtime.host import Service
from preping_memory_store.api.playbooks import Playbooks
from preping_memory_store.api.records import Records
from preping_memory_store.api.runs import Runs
from preping_memory_store.storage import Storage
from preping_memory_store.transaction import Database


class MemoryStore(Service):
    name = "memory-store"
    apis = ("PlaybookService", "RunService", "RecordService")

    def __init__(self, storage: Storage, catalog: Catalog, bus: Bus) -> None:
        self._database, self._catalog, self._bus = Database(storage), catalog, bus

    def register(self, server: grpc.aio.Server) -> None:
        v1.add_PlaybookServiceServicer_to_server(Playbooks(self._database), server)
        v1.add_RunServiceServicer_to_server(Runs(self._database, self._catalog, self._bus), server)
        v1.add_RecordServiceServicer_to_server(Records(self._database), server)
