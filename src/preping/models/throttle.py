"""A limit on requests in flight that halves when the endpoint pushes back, and then recovers."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._running = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if turn.done() and not turn.cancelled():
                self._running -= 1
                self._admit()

    def back_off(self) -> None:
        self._limit = max(1, self._limit / 2)

    def recover(self) -> None:
        self._limit = min(self._ceiling, self._limit + 0.5)

    def _admit(self) -> None:
        while self._waiting and self._running < int(self._limit):
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._running += 1
                turn.set_result(None)
