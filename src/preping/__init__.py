"""Preping builds an agent's playbook for a tool server by practising on it.

The names in `__all__` and the generated `preping.v1` are the public Python API. Every other module is internal.
"""

from typing import TYPE_CHECKING, Any

from preping.errors import AccessError, AuthenticationError, NotFoundError, PrepingError, UnavailableError

if TYPE_CHECKING:
    from preping.client import AsyncClient, Call, Client, Playbook

__all__ = [
    "AccessError",
    "AsyncClient",
    "AuthenticationError",
    "Call",
    "Client",
    "NotFoundError",
    "Playbook",
    "PrepingError",
    "UnavailableError",
]


def __getattr__(name: str) -> Any:
    """The client loads on first use, so that `preping --help` does not wait for gRPC."""
    if name not in __all__:
        raise AttributeError(f"module 'preping' has no attribute {name!r}")
    from preping import client

    return getattr(client, name)
