"""Polls the MCP Registry API, which has no events of its own."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
from pydantic import AliasPath, BaseModel, Field, ValidationError

from preping import v1
from preping.config import secrets
from preping.config.base import explain
from preping.config.triggers import Registry
from preping.errors import InvalidRequestError, UnavailableError
from preping.runtime.channel import Store
from preping_proposer.triggers.events import Event, Server
from preping_proposer.triggers.intake import Intake, note

_OFFICIAL = ("_meta", "io.modelcontextprotocol.registry/official")
# An entry can become visible a little after the time that it carries. Seeing one twice is harmless.
_OVERLAP = timedelta(seconds=60)


class Entry(BaseModel):
    server: Server
    status: str = Field("active", validation_alias=AliasPath(*_OFFICIAL, "status"))
    updated: datetime | None = Field(None, validation_alias=AliasPath(*_OFFICIAL, "updatedAt"))


class Page(BaseModel):
    servers: list[Any] | None
    cursor: str | None = Field(None, validation_alias=AliasPath("metadata", "nextCursor"))


class Poller:
    def __init__(self, registry: Registry, store: Store, intake: Intake) -> None:
        self._registry, self._triggers, self._intake = registry, store.triggers, intake

    async def poll(self) -> None:
        """One pass. The position is stored after each page, so a restart goes on from there."""
        url = self._registry.url
        position = (await self._triggers.GetPosition(v1.GetPositionRequest(registry=url))).position
        cursors = {"", position.cursor}
        headers = {name: secrets.resolve(value) for name, value in self._registry.headers.items()}
        async with httpx2.AsyncClient(base_url=url, headers=headers, timeout=30) as http:
            while True:
                page = await self._fetch(http, position)
                for entry in page.servers or ():
                    await self._take(entry)
                # A cursor that comes round again would never end.
                position.cursor = page.cursor if page.cursor and page.cursor not in cursors else ""
                cursors.add(position.cursor)
                if not position.cursor:
                    position.since.FromDatetime(position.began.ToDatetime(UTC) - _OVERLAP)
                await self._keep(position)
                if not position.cursor:
                    return

    async def _fetch(self, http: httpx2.AsyncClient, position: v1.Position) -> Page:
        query = {"version": "latest", "limit": "100"} | ({"cursor": position.cursor} if position.cursor else {})
        query |= {"updated_since": position.since.ToJsonString()} if position.HasField("since") else {}
        try:
            response = await http.get("/v0.1/servers", params=query)
            if response.status_code in (400, 410, 422) and position.cursor:
                position.cursor = ""  # It has expired, so the next pass starts over.
                await self._keep(position)
            page = Page.model_validate_json(response.raise_for_status().content)
        except (httpx2.HTTPError, ValidationError) as error:
            raise UnavailableError(f"Cannot read the registry at {self._registry.url}: {error!r}") from None
        if not position.cursor:  # By the registry's clock, since that is the one it compares with.
            date = response.headers.get("date")
            position.began.FromDatetime(parsedate_to_datetime(date) if date else datetime.now(UTC))
        return page

    async def _take(self, raw: Any) -> None:
        try:
            entry = Entry.model_validate(raw)
        except ValidationError as error:
            note("registry", "malformed", cause=explain(error))
            return
        identity = json.dumps([self._registry.url, raw], sort_keys=True)
        with suppress(InvalidRequestError):
            await self._intake.take("registry", Event(identity, entry.server, entry.status == "deleted", entry.updated))

    async def _keep(self, position: v1.Position) -> None:
        await self._triggers.SetPosition(v1.SetPositionRequest(registry=self._registry.url, position=position))
