"""The seam between the services. The store is the truth, so a bus may lose or repeat a message."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class Topic(StrEnum):
    TRIGGERS = "triggers"
    TASKS = "tasks"
    TRAJECTORIES = "trajectories"
    VERDICTS = "verdicts"
    DEAD_LETTERS = "dead-letters"
    REGISTRY_EVENTS = "registry-events"


@dataclass(frozen=True)
class Message:
    value: bytes
    headers: dict[str, bytes] = field(default_factory=dict)


Receiver = Callable[[Message], Awaitable[None]]


class Bus(Protocol):
    async def publish(self, topic: Topic, message: Message) -> None:
        """Raises UnavailableError if the message may not have arrived."""

    async def consume(self, topic: Topic, group: str, receive: Receiver) -> None:
        """Gives each message to one member of the group, many at a time, until cancelled.

        A message counts as consumed only once `receive` has returned. Cancelling also cancels those in progress.
        """


class MemoryBus:
    """For services that share a process."""

    def __init__(self) -> None:
        self._queues: dict[Topic, dict[str, asyncio.Queue[Message]]] = defaultdict(lambda: defaultdict(asyncio.Queue))

    async def publish(self, topic: Topic, message: Message) -> None:
        for queue in self._queues[topic].values():
            queue.put_nowait(message)

    async def consume(self, topic: Topic, group: str, receive: Receiver) -> None:
        async def deliver(message: Message) -> None:
            await receive(message)

        queue = self._queues[topic][group]
        async with asyncio.TaskGroup() as deliveries:
            while True:
                deliveries.create_task(deliver(await queue.get()))
