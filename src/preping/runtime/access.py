"""What each role may do, and which right each RPC takes. One that is not listed is for the services alone."""

import re
from contextvars import ContextVar
from enum import StrEnum
from fnmatch import fnmatchcase

from preping import v1
from preping.errors import AccessError, InvalidRequestError

EVERYWHERE = "*"

_PATTERN = re.compile(r"[A-Za-z0-9._*-]{1,64}")
_MAX_PATTERNS = 100


class Right(StrEnum):
    READ = "read playbooks"
    REPORT = "report use"
    VIEW = "see runs and history"
    REVIEW = "review and change playbooks"
    OPERATE = "start and stop work"
    ADMINISTER = "manage tokens"
    SERVE = "make the services' own calls"


_VIEWER = {Right.READ, Right.VIEW}
_OPERATOR = _VIEWER | {Right.REPORT, Right.REVIEW, Right.OPERATE}
_RIGHTS = {
    v1.ROLE_AGENT: {Right.READ},
    v1.ROLE_FEEDBACK: {Right.READ, Right.REPORT},
    v1.ROLE_VIEWER: _VIEWER,
    v1.ROLE_REVIEWER: _VIEWER | {Right.REVIEW},
    v1.ROLE_OPERATOR: _OPERATOR,
    v1.ROLE_ADMIN: _OPERATOR | {Right.ADMINISTER},
    v1.ROLE_SERVICE: set(Right),
}
# A service's name stands for all its methods.
_TAKEN_BY = {
    Right.READ: "PlaybookService ServerReflection Identify EndSession",
    Right.REPORT: "FeedbackService",
    Right.VIEW: "FleetService GetRun WatchRun ListRuns ListLeads ListVersions GetVersion GetRecord "
    "ListEvents StartSession",
    Right.REVIEW: "Promote Rollback Edit GetReview Review",
    Right.OPERATE: "StartRun CancelRun ResumeRun ProposerService SolverService ValidatorService CuratorService",
    Right.ADMINISTER: "CreateToken ListTokens RevokeToken",
}


def everywhere(name: str, role: v1.Role.ValueType) -> v1.Identity:
    return v1.Identity(name=name, grants=[v1.Grant(role=role, environments=[EVERYWHERE])])


ITSELF = everywhere("preping", v1.ROLE_SERVICE)
# Whose RPC is being served. Work that nobody asked for is Preping's own.
CALLER = ContextVar("caller", default=ITSELF)


def role_name(role: v1.Role.ValueType) -> str:
    return v1.Role.Name(role).removeprefix("ROLE_").lower()


GRANTABLE = {role_name(role): role for role in _RIGHTS if role != v1.ROLE_SERVICE}


def checked(grant: v1.Grant) -> v1.Grant:
    patterns = list(grant.environments) or [EVERYWHERE]
    if grant.role not in GRANTABLE.values():
        raise InvalidRequestError(f"A role is one of {', '.join(GRANTABLE)}.")
    if len(patterns) > _MAX_PATTERNS or not all(map(_PATTERN.fullmatch, patterns)):
        raise InvalidRequestError(f"Give up to {_MAX_PATTERNS} names of environments, in which * stands for anything.")
    if grant.role == v1.ROLE_ADMIN and EVERYWHERE not in patterns:
        raise InvalidRequestError("An admin can make any token, so that role cannot be held to some environments.")
    return v1.Grant(role=grant.role, environments=patterns)


def right_for(method: str) -> Right | None:
    """None for the health check, which needs no token."""
    names = set(method.rpartition(".")[2].split("/"))
    listed = (right for right, takers in _TAKEN_BY.items() if not names.isdisjoint(takers.split()))
    return None if method.startswith("/grpc.health.") else next(listed, Right.SERVE)


def may(caller: v1.Identity, right: Right, environment: str = "") -> bool:
    """With no environment, whether it has the right anywhere."""
    grants = (grant for grant in caller.grants if right in _RIGHTS.get(grant.role, ()))
    return any(not environment or fnmatchcase(environment, each) for grant in grants for each in grant.environments)


def is_unscoped(caller: v1.Identity, right: Right) -> bool:
    return any(right in _RIGHTS.get(grant.role, ()) and EVERYWHERE in grant.environments for grant in caller.grants)


def require(caller: v1.Identity, right: Right, environment: str = "", *, asked_for: str = "") -> None:
    """A refusal names what was `asked_for`, so that a run's id does not give its environment away."""
    if may(caller, right, environment):
        return
    if may(caller, right):
        outside = (asked_for or environment)[:80]
        raise AccessError(f"'{caller.name}' may {right} only in some environments, and {outside!r} is outside them.")
    roles = " or ".join(role_name(role) for role, rights in _RIGHTS.items() if right in rights)
    raise AccessError(f"'{caller.name}' may not {right}. That takes the {roles} role.")
