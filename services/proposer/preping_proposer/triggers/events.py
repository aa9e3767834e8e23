"""What an event says about a tool server. Nothing in it is trusted yet."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from cloudevents.core.base import BaseCloudEvent
from cloudevents.core.exceptions import CloudEventValidationError
from pydantic import BaseModel, Field, ValidationError

from preping.config.base import explain
from preping.errors import InvalidRequestError

MAX_BYTES = 1_000_000
# In order of preference. The solver finds out which of them an address speaks.
_TRANSPORTS = ("streamable-http", "sse")
_PRESENT = ("added", "created", "published", "changed", "updated")
_GONE = ("removed", "deleted")
_FORM = "Send one CloudEvent: a JSON object with text for specversion, id, source and type, and any time in RFC 3339."


class Remote(BaseModel):
    type: str = "streamable-http"
    url: str


class Server(BaseModel):
    """The part of a registry's server.json that matters here. Its packages are never read."""

    name: str = Field(min_length=1, max_length=300)
    url: str = ""
    remotes: list[Remote] | None = None

    @property
    def urls(self) -> list[str]:
        remotes = [remote.url for kind in _TRANSPORTS for remote in self.remotes or () if remote.type == kind]
        return [self.url, *remotes] if self.url else remotes


@dataclass(frozen=True)
class Event:
    id: str
    server: Server
    removed: bool
    time: datetime | None

    @classmethod
    def read(cls, parse: Callable[[], BaseCloudEvent]) -> Self | None:
        """None if it is about something else."""
        cloud_event = _parsed(parse)
        if (verb := cloud_event.get_type().rpartition(".")[2].lower()) not in _PRESENT + _GONE:
            return None
        identity = json.dumps([cloud_event.get_source(), cloud_event.get_id()])
        return cls(identity, _server(cloud_event.get_data()), verb in _GONE, cloud_event.get_time())

    @property
    def time_up_to_now(self) -> datetime | None:
        """A clock that runs ahead would make every later event look stale."""
        try:
            return self.time and min(self.time.astimezone(UTC), datetime.now(UTC))
        except OverflowError:
            raise InvalidRequestError("Its time is out of range.") from None


def _parsed(parse: Callable[[], BaseCloudEvent]) -> BaseCloudEvent:
    try:
        return parse()
    except CloudEventValidationError as error:
        raise InvalidRequestError(f"{_FORM} These are missing or wrong: {', '.join(error.errors)}.") from None
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"It is not JSON, at line {error.lineno}, column {error.colno}.") from None
    except Exception:  # The library takes the shape of its input for granted, and its errors speak of Python.
        raise InvalidRequestError(_FORM) from None


def _server(data: Any) -> Server:
    with suppress(ValueError, RecursionError):
        data = json.loads(data) if isinstance(data, str | bytes) else data
    if not (isinstance(data, dict) and isinstance(server := data.get("server", data), dict)):
        raise InvalidRequestError("Its data is not a server: that is a JSON object with a name, and a url or remotes.")
    try:
        return Server.model_validate(server)
    except ValidationError as error:
        if error.errors()[0]["type"] == "model_type":
            raise InvalidRequestError("Its data is not a server: each remote is a JSON object with a url.") from None
        raise InvalidRequestError(f"Its data is not a server: {explain(error)}") from None
