"""Where a Preping service is, how to reach it, and what its failures mean. The client needs only this much."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from preping.errors import ConfigError, PrepingError, UnavailableError

PORTS = {"memory-store": 7070, "proposer": 7071, "solver": 7072, "validator": 7073, "curator": 7074}
ERROR_TRAILER = "preping-error"
MAX_MESSAGE_BYTES = 32 * 2**20

_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.lb_policy_name", "round_robin"),
]
_ERRORS = {kind.__name__: kind for kind in PrepingError.__subclasses__()}
_UNREACHED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)


@dataclass(frozen=True)
class Address:
    target: str
    token: str = field(default="", repr=False)
    tls: bool = False
    ca: Path | None = None

    def __post_init__(self) -> None:
        if self.target.startswith(("http://", "https://", "grpc://")):
            raise ConfigError(f"{self.target} must be written as HOST:PORT. For TLS, set PREPING_TLS=true.")
        if not (self.token.isascii() and self.token.isprintable()):
            raise ConfigError("A token may hold only printable ASCII characters.")

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def open(self, api: Any, **options: Any) -> Any:
        """A channel of `api`, which is `grpc` or `grpc.aio`."""
        if not (self.tls or self.ca):
            return api.insecure_channel(self.target, _OPTIONS, **options)
        credentials = grpc.ssl_channel_credentials(self.ca.read_bytes() if self.ca else None)
        return api.secure_channel(self.target, credentials, _OPTIONS, **options)


def local(service: str) -> str:
    return f"127.0.0.1:{PORTS[service]}"


def error_from(failure: Any, target: str) -> PrepingError:
    """The error behind a failed call, from either of gRPC's APIs."""
    name = dict(tuple(failure.trailing_metadata() or ())).get(ERROR_TRAILER)
    if name in _ERRORS:
        return _ERRORS[name](failure.details())
    if failure.code() in _UNREACHED:
        return UnavailableError(f"Cannot reach {target}: {failure.details()}")
    if failure.code() == grpc.StatusCode.UNIMPLEMENTED:
        return ConfigError(
            f"{target} is another service. Set PREPING_SERVER to the store and PREPING_SOLVER to the solver."
        )
    return PrepingError(f"{target} answered {failure.code().name}: {failure.details()}")
