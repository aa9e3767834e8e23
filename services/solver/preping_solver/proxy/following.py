"""Keeps the lessons in step with the live version, and outlasts the store.

It follows on a thread of its own, so that a store which blocks holds up no agent.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import structlog
from google.protobuf.message import DecodeError

from preping import v1
from preping.errors import AccessError, AuthenticationError, ConfigError, NotFoundError, PrepingError
from preping.files import writing
from preping.playbook.size import within
from preping.runtime.channel import Store
from preping_solver.proxy.lessons import Lessons

log = structlog.get_logger()

_FIRST_SECONDS = 2
_RETRY_SECONDS = 2


class Follower:
    def __init__(self, name: str, version: int, max_tokens: int, last_copy: Path) -> None:
        """With a `version`, it stays on that one."""
        self._name, self._version, self._max_tokens, self._last_copy = name, version, max_tokens, last_copy
        self.lessons = Lessons(v1.Playbook())
        self._listeners: set[Callable[[], object]] = set()
        self._asked = threading.Event()

    async def ready(self) -> None:
        """A store that is slow to answer holds an agent up only briefly."""
        if not (self._asked.is_set() or await asyncio.to_thread(self._asked.wait, _FIRST_SECONDS)):
            self.do_without("the store has not answered")

    @contextmanager
    def telling(self, moved: asyncio.Event) -> Iterator[None]:
        self._listeners.add(listener := partial(asyncio.get_running_loop().call_soon_threadsafe, moved.set))
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def follow(self, store: Store) -> None:
        while True:
            try:
                await self._watch(store)
                return
            except (AccessError, AuthenticationError) as error:
                self._forget(error)
            except PrepingError as error:
                self.do_without(str(error))
            await asyncio.sleep(_RETRY_SECONDS)

    def do_without(self, cause: str) -> None:
        if not self._asked.is_set():
            with suppress(OSError, DecodeError):
                self._serve(v1.Playbook.FromString(self._last_copy.read_bytes()))
        self._asked.set()
        serving = f"the last copy of {self._name}" if self.lessons.version else "the plain tools"
        log.warning(f"Serving {serving}", cause=cause)

    async def _watch(self, store: Store) -> None:
        try:
            self._keep(await store.playbook(self._name, self._version))
        except NotFoundError as error:
            self._forget(error)
        if self._version:
            return
        request = v1.WatchPlaybookRequest(name=self._name, known_version=self.lessons.version, view=v1.VIEW_STRUCTURED)
        async for update in store.playbooks.WatchPlaybook(request):
            self._keep(update.playbook)
        raise PrepingError("the store has stopped")

    def _keep(self, playbook: v1.Playbook) -> None:
        self._serve(playbook)
        with suppress(ConfigError), writing(self._last_copy, 0o600) as file:
            file.write(playbook.SerializeToString())

    def _forget(self, answer: PrepingError) -> None:
        """A refusal is no outage, so the last copy goes too."""
        self._serve(v1.Playbook())
        with suppress(OSError):
            self._last_copy.unlink()
        log.warning("Serving the plain tools", cause=str(answer))

    def _serve(self, playbook: v1.Playbook) -> None:
        if playbook.version != self.lessons.version:
            self.lessons = Lessons(within(playbook, self._max_tokens))
            for listener in list(self._listeners):
                listener()
        self._asked.set()
