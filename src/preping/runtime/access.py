"""Who may call what. A method that is not listed here is for the services alone."""

import hmac
from collections.abc import Mapping
from enum import StrEnum

from preping.config.process import ProcessSettings
from preping.errors import AccessError, AuthenticationError, ConfigError


class Caller(StrEnum):
    AGENT = "agent"
    # An agent that may also submit episodes.
    FEEDBACK = "feedback"
    OPERATOR = "operator"
    SERVICE = "service"


_PUBLIC = "/grpc.health.v1.Health/"
_EVERYONE = frozenset(Caller)
_STAFF = frozenset({Caller.OPERATOR, Caller.SERVICE})
_CALLERS = {
    "/grpc.reflection.": _EVERYONE,
    "/preping.v1.PlaybookService/": _EVERYONE,
    "/preping.v1.FeedbackService/": _STAFF | {Caller.FEEDBACK},
    "/preping.v1.RunService/": _STAFF,
    "/preping.v1.VersionService/": _STAFF,
    "/preping.v1.RecordService/GetRecord": _STAFF,
    "/preping.v1.ProposerService/": _STAFF,
    "/preping.v1.SolverService/": _STAFF,
    "/preping.v1.ValidatorService/": _STAFF,
    "/preping.v1.CuratorService/": _STAFF,
}


def tokens_in(settings: ProcessSettings) -> dict[str, Caller]:
    """A role may have several, separated by commas, so that one can be replaced with no gap."""
    tokens: dict[str, Caller] = {}
    for caller in Caller:
        for token in filter(None, map(str.strip, getattr(settings, f"{caller}_token").split(","))):
            if tokens.setdefault(token, caller) != caller:
                raise ConfigError(f"The {tokens[token]} and {caller} roles have the same token. Give each its own.")
    return tokens


def callers_of(method: str) -> frozenset[Caller] | None:
    """None if the method needs no token."""
    listed = (callers for prefix, callers in _CALLERS.items() if method.startswith(prefix))
    return None if method.startswith(_PUBLIC) else next(listed, frozenset({Caller.SERVICE}))


def authorize(tokens: Mapping[str, Caller], allowed: frozenset[Caller], authorization: str) -> None:
    scheme, _, given = authorization.partition(" ")
    caller = next((role for token, role in tokens.items() if hmac.compare_digest(token.encode(), given.encode())), None)
    if caller is None or scheme.lower() != "bearer":
        raise AuthenticationError("The bearer token is missing or wrong. Set PREPING_TOKEN.")
    if caller not in allowed:
        raise AccessError(
            f"The {caller} role may not make this call. It takes the {' or '.join(sorted(allowed))} token."
        )
