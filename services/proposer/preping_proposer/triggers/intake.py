"""Holds each event to the operator's rules, and passes on those that they permit."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from cloudevents.core.base import BaseCloudEvent
from cloudevents.core.bindings import kafka
from prometheus_client import Counter

from preping import v1
from preping.config.file import NAME
from preping.errors import InvalidRequestError, UnavailableError
from preping.runtime.bus import Message, Topic
from preping.runtime.dead_letters import dead_letter
from preping.runtime.worker import Worker
from preping.text import shorten
from preping_proposer.triggers.events import Event

log = structlog.get_logger()
EVENTS = Counter("preping_registry_events", "Events about tool servers: accepted, or why not.", ["source", "result"])
ACCEPTED = "accepted"


class Intake:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._in_order = asyncio.Lock()

    async def take(self, source: str, event: Event) -> str:
        """Returns `accepted`, or the reason that it was ignored. Raises InvalidRequestError if it is malformed."""
        with _reading(source):
            registration = v1.Registration(
                name=environment_name(event.server.name), server=event.server.name, removed=event.removed
            )
            if time := event.time_up_to_now:
                registration.event_time.FromDatetime(time)
            reason = self._objection(event, registration)
        if not reason:
            request = v1.AnnounceRequest(event_id=event.id, registration=registration)
            reason = (await self._worker.store.triggers.Announce(request)).ignored
        return note(source, reason or ACCEPTED, server=event.server.name)

    async def take_cloud_event(self, source: str, parse: Callable[[], BaseCloudEvent]) -> str:
        with _reading(source):
            event = Event.read(parse)
        return await self.take(source, event) if event else note(source, "other_type")

    async def receive(self, message: Message) -> None:
        """No sweep can find a lost event, so one is not given up until the store has it."""
        record = kafka.KafkaMessage(message.headers, None, message.value)
        async with self._in_order:
            while True:
                try:
                    await self.take_cloud_event("kafka", lambda: kafka.from_kafka_event(record))
                except UnavailableError:
                    await asyncio.sleep(1)
                    continue
                except Exception as error:
                    await dead_letter(self._worker.bus, Topic.REGISTRY_EVENTS, message, error)
                return

    def _objection(self, event: Event, registration: v1.Registration) -> str:
        """Also gives the registration the first address that a rule permits."""
        server, rules = event.server, self._worker.catalog.rules.triggers.rules
        if not any(rule.names_match(server.name) for rule in rules):
            return "name_not_allowed"
        if registration.name in self._worker.catalog:
            return "declared"
        if event.removed:
            return ""
        permitted = (url for url in server.urls if any(rule.permits(server.name, url) for rule in rules))
        registration.url = next(permitted, "")
        return "" if registration.url else "url_not_allowed" if server.urls else "no_remote"


@contextmanager
def _reading(source: str) -> Iterator[None]:
    """Libraries raise all kinds of error for a hostile value, such as half a character."""
    try:
        yield
    except Exception as error:
        note(source, "malformed", cause=(cause := shorten(str(error), 300)))
        plain = cause if isinstance(error, InvalidRequestError) else "The server's name or address is not valid text."
        raise InvalidRequestError(f"Not a usable event. {plain}") from None


def note(source: str, result: str, **details: str) -> str:
    EVENTS.labels(source, result).inc()
    log.info("event accepted" if result == ACCEPTED else "event ignored", source=source, result=result, **details)
    return result


def environment_name(server: str) -> str:
    """`com.example/billing` is `com.example_billing`. A name that would lose more than that gets a hash."""
    if NAME.fullmatch(name := server.replace("/", "_")):
        return name
    stem = re.sub(r"[^A-Za-z0-9.]+", "-", server)[-50:].strip("-.")
    return f"{stem}-{hashlib.sha256(server.encode()).hexdigest()[:10]}".lstrip("-")
