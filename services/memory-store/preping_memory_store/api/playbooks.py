"""PlaybookService: what agents read."""

from collections.abc import AsyncIterator

from async_lru import alru_cache

from preping import v1
from preping.errors import InvalidRequestError, NotFoundError
from preping.playbook.render import render
from preping_memory_store import layout, versions
from preping_memory_store.transaction import Database

_CACHED_RESPONSES = 1024


class Playbooks(v1.PlaybookServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database
        # Versions never change, so a response never goes stale.
        self._response = alru_cache(_CACHED_RESPONSES)(self._build_response)

    async def GetPlaybook(self, request: v1.GetPlaybookRequest, context: object) -> v1.GetPlaybookResponse:
        version = request.version or await self._live(request.name)
        if not version:
            raise NotFoundError(f"No playbook named {request.name[:80]!r} is live. `preping build` makes one.")
        response = await self._response(request.name, version, request.view)
        return (
            v1.GetPlaybookResponse(version=version, not_modified=True) if version == request.known_version else response
        )

    async def WatchPlaybook(
        self, request: v1.WatchPlaybookRequest, context: object
    ) -> AsyncIterator[v1.WatchPlaybookResponse]:
        known = request.known_version
        with self._database.storage.watch((layout.HEADS, request.name)) as change:
            while True:
                if (live := await self._live(request.name)) not in (0, known):
                    known, found = live, await self._response(request.name, live, request.view)
                    playbook = found.playbook if found.HasField("playbook") else None
                    yield v1.WatchPlaybookResponse(version=live, text=found.text, playbook=playbook)
                await change.next()

    async def ListPlaybooks(self, request: v1.ListPlaybooksRequest, context: object) -> v1.ListPlaybooksResponse:
        heads = await self._database.all(layout.HEADS, v1.PlaybookHead)
        return v1.ListPlaybooksResponse(playbooks=[heads[name] for name in sorted(heads)])

    async def _live(self, name: str) -> int:
        if not name:
            raise InvalidRequestError("The request needs a playbook's name.")
        return (await versions.read_head(self._database.reader(), name)).live

    async def _build_response(self, name: str, version: int, view: v1.View.ValueType) -> v1.GetPlaybookResponse:
        playbook = await versions.read(self._database.reader(), name, version)
        return v1.GetPlaybookResponse(
            version=version,
            text="" if view == v1.VIEW_STRUCTURED else render(playbook),
            playbook=None if view == v1.VIEW_RENDERED else playbook,
        )
