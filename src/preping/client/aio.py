"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable
from functools import cached_property
from typing import Any, Self

import grpc

from preping import v1
from preping.client.base import RECONNECT_SECONDS, BaseClient
from preping.client.playbook import Playbook
from preping.client.submission import Call, submission
from preping.runtime.address import error_from


class AsyncClient(BaseClient):
    """Reads playbooks from a memory store, on one event loop."""

    async def playbook(
        self, name: str, query: str = "", *, tools: Collection[str] = (), max_tokens: int = 0, version: int = 0
    ) -> Playbook:
        """The live playbook or one version, cut to a task if one is given. In an outage, the last copy."""
        if (playbook := self._fresh(name, version)) is None:
            try:
                response = await self._playbooks.GetPlaybook(
                    self._request(name, version), timeout=self._timeout, metadata=self._address.metadata
                )
                playbook = self._received(name, version, response)
            except grpc.RpcError as failure:
                playbook = self._last_copy(name, version, failure)
        return playbook.select(query, tools=tools, max_tokens=max_tokens)

    async def watch(self, name: str) -> AsyncIterator[Playbook]:
        """The live playbook, and each one that replaces it. It outlasts a restart of the store."""
        request = v1.WatchPlaybookRequest(name=name, view=v1.VIEW_STRUCTURED)
        while True:
            updates = self._playbooks.WatchPlaybook(request, metadata=self._address.metadata)
            try:
                async for update in updates:
                    request.known_version = update.version
                    yield self._keep(0, Playbook(update.playbook))
            except grpc.RpcError as failure:
                self._raise_unless_outage(failure)
            finally:
                updates.cancel()
            await asyncio.sleep(RECONNECT_SECONDS)

    async def submit(
        self, name: str, task: str, calls: Iterable[Call], *, answer: str = "", outcome: str = "", request_id: str = ""
    ) -> None:
        """Offers a real episode to online learning. A repeated `request_id` counts once."""
        request = submission(name, task, calls, answer, outcome, request_id)
        try:
            await v1.FeedbackServiceStub(self._channel).SubmitEpisode(
                request, timeout=self._timeout, metadata=self._address.metadata
            )
        except grpc.RpcError as failure:
            raise error_from(failure, self._address.target) from None

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        channel: grpc.aio.Channel = self._address.open(grpc.aio)
        return channel

    @cached_property
    def _playbooks(self) -> Any:
        return v1.PlaybookServiceStub(self._channel)
