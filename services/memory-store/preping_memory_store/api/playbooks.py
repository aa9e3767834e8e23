"""PlaybookService: what agents read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Any

from async_lru import alru_cache
from google.protobuf.message import Message
from prometheus_client import Counter

from preping import v1
from preping.errors import InvalidRequestError, NotFoundError
from preping.playbook.render import render
from preping.playbook.selection import Selector
from preping.runtime.access import CALLER, Right, may
from preping.text import printable
from preping_memory_store.playbooks import versions
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database
from preping_memory_store.storage.watchers import Change

FETCHES = Counter("preping_playbook_fetches", "Playbooks sent, or found unchanged.", ["environment"])

_CACHED_RESPONSES = 2048
_CACHED_SELECTORS = 128


class Playbooks(v1.PlaybookServiceServicer):
    def __init__(self, database: Database) -> None:
        self._database = database
        # Versions never change, so none of these goes stale.
        self._serialized = alru_cache(_CACHED_RESPONSES)(self._serialize)
        self._selector = alru_cache(_CACHED_SELECTORS)(self._index)
        # Each live version that has been asked for, and the signal that it may have moved.
        self._live: dict[str, int] = {}
        self._moved: dict[str, Change] = {}
        self._watches = ExitStack()

    async def GetPlaybook(self, request: v1.GetPlaybookRequest, context: object) -> Any:
        name = request.name
        version = request.version or await self._live_version(name)
        if request.version and version != self._live.get(name):
            versions.require_readable(await self._head(name), version)
        response: bytes | v1.GetPlaybookResponse = await self._serialized(name, version, request.view)
        if version == request.known_version:
            response = v1.GetPlaybookResponse(version=version, not_modified=True)
        elif request.query or request.tools or request.max_tokens:
            selection = (await self._selector(name, version)).select(request.query, request.tools, request.max_tokens)
            response = _response(selection, request.view)
        FETCHES.labels(name).inc()
        return response

    async def WatchPlaybook(
        self, request: v1.WatchPlaybookRequest, context: object
    ) -> AsyncIterator[v1.WatchPlaybookResponse]:
        known = request.known_version
        with self._database.storage.watch((layout.HEADS, request.name)) as change:
            while True:
                if (live := (await self._head(request.name)).live) not in (0, known):
                    known, found = (
                        live,
                        v1.GetPlaybookResponse.FromString(await self._serialized(request.name, live, request.view)),
                    )
                    playbook = found.playbook if found.HasField("playbook") else None
                    FETCHES.labels(request.name).inc()
                    yield v1.WatchPlaybookResponse(version=live, text=found.text, playbook=playbook)
                await change.next()

    async def ListPlaybooks(self, request: v1.ListPlaybooksRequest, context: object) -> v1.ListPlaybooksResponse:
        heads = await self._database.all(layout.HEADS, v1.PlaybookHead)
        return v1.ListPlaybooksResponse(
            playbooks=[heads[name] for name in sorted(heads) if may(CALLER.get(), Right.READ, name)]
        )

    async def _live_version(self, name: str) -> int:
        moved = self._moved.get(name)
        if moved and not moved.is_set() and name in self._live:
            return self._live[name]
        self._live.pop(name, None)
        with self._database.storage.watch((layout.HEADS, name)) as meanwhile:
            head = await self._head(name)
        if not head.live:
            raise NotFoundError(_why_none(head))
        if name not in self._moved:
            self._moved[name] = self._watches.enter_context(self._database.storage.watch((layout.HEADS, name)))
        if not meanwhile.is_set():
            self._moved[name].clear()
            self._live[name] = head.live
        return head.live

    async def _head(self, name: str) -> v1.PlaybookHead:
        if not name:
            raise InvalidRequestError("The request needs a playbook's name.")
        return await versions.read_head(self._database.reader(), name)

    async def _served(self, name: str, version: int) -> v1.Playbook:
        playbook = await versions.read(self._database.reader(), name, version)
        del playbook.pending[:], playbook.banned[:], playbook.retracted[:], playbook.explored[:], playbook.withdrawn[:]
        for bullet in playbook.bullets:
            bullet.ClearField("check")
        _make_printable(playbook)  # Versions never change, and an old one may hold anything.
        return playbook

    async def _serialize(self, name: str, version: int, view: v1.View.ValueType) -> bytes:
        return _response(await self._served(name, version), view).SerializeToString()

    async def _index(self, name: str, version: int) -> Selector:
        return await asyncio.to_thread(Selector, await self._served(name, version))


def _make_printable(message: Message) -> None:
    for field, value in message.ListFields():
        if field.message_type:
            for each in value if field.is_repeated else [value]:
                _make_printable(each)
        elif field.type == field.TYPE_STRING and field.is_repeated:
            value[:] = map(printable, list(value))
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, printable(value))


def _response(playbook: v1.Playbook, view: v1.View.ValueType) -> v1.GetPlaybookResponse:
    return v1.GetPlaybookResponse(
        version=playbook.version,
        text="" if view == v1.VIEW_STRUCTURED else render(playbook),
        playbook=None if view == v1.VIEW_RENDERED else playbook,
    )


def _why_none(head: v1.PlaybookHead) -> str:
    if head.archived:
        return f"{head.name} is archived, because its tool server was removed. Version {head.archived} was the last."
    if head.held:
        return f"{head.name} has no live version. Version {head.held[-1]} is held: `preping promote` serves it."
    return f"No playbook named {head.name[:80]!r} is live. `preping build` makes one."
