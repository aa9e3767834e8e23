"""Who may call what. A method that is not listed here is for the services alone."""

import hmac
from collections.abc import Mapping
from enum import StrEnum

from preping.errors import AccessError, AuthenticationError


class Caller(StrEnum):
    AGENT = "agent"
    OPERATOR = "operator"
    SERVICE = "service"


_PUBLIC = "/grpc.health.v1.Health/"
_EVERYONE = frozenset(Caller)
_STAFF = frozenset({Caller.OPERATOR, Caller.SERVICE})
_CALLERS = {
    "/grpc.reflection.": _EVERYONE,
    "/preping.v1.PlaybookService/": _EVERYONE,
    "/preping.v1.RunService/": _STAFF,
    "/preping.v1.RecordService/GetRecord": _STAFF,
    "/preping.v1.ProposerService/": _STAFF,
    "/preping.v1.SolverService/": _STAFF,
    "/preping.v1.ValidatorService/": _STAFF,
    "/preping.v1.CuratorService/": _STAFF,
}


def authorize(tokens: Mapping[str, Caller], method: str, authorization: str) -> None:
    """With no tokens configured, everything is open."""
    if not tokens or method.startswith(_PUBLIC):
        return
    scheme, _, given = authorization.partition(" ")
    caller = next((role for token, role in tokens.items() if hmac.compare_digest(token.encode(), given.encode())), None)
    if caller is None or scheme.lower() != "bearer":
        raise AuthenticationError("The bearer token is missing or wrong. Set PREPING_TOKEN.")
    allowed = next((callers for prefix, callers in _CALLERS.items() if method.startswith(prefix)), {Caller.SERVICE})
    if caller not in allowed:
        needed = " or ".join(sorted(allowed))
        raise AccessError(f"The {caller} role may not call {method.rpartition('/')[2]}. It takes the {needed} token.")
