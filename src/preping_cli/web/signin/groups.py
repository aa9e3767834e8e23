"""PREPING_OIDC_GROUPS: what the members of each group may do."""

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from preping import v1
from preping.errors import ConfigError, InvalidRequestError
from preping.runtime import access

_EXAMPLE = '{"billing-team": {"role": "reviewer", "environments": ["billing-*"]}}'


class _Scope(BaseModel, extra="forbid"):
    role: str
    # An empty list would otherwise mean all of them.
    environments: list[str] = Field([access.EVERYWHERE], min_length=1)


def grants_by_group(text: str) -> dict[str, v1.Grant]:
    try:
        scopes = TypeAdapter(dict[str, _Scope]).validate_json(text or "{}")
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"])
        raise ConfigError(f"PREPING_OIDC_GROUPS: {place}{problem['msg']}. It is JSON, such as {_EXAMPLE}.") from None
    if not scopes:
        raise ConfigError(f"PREPING_OIDC_GROUPS names no group, so nobody could sign in. An example: {_EXAMPLE}.")
    return {group: _grant(group, scope) for group, scope in scopes.items()}


def _grant(group: str, scope: _Scope) -> v1.Grant:
    role = access.GRANTABLE.get(scope.role, v1.ROLE_UNSPECIFIED)
    try:
        return access.checked(v1.Grant(role=role, environments=scope.environments))
    except InvalidRequestError as error:
        raise ConfigError(f"PREPING_OIDC_GROUPS: {group}: {error}") from None
