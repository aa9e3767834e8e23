"""Finds out who is calling, and admits a call only within that caller's rights and environments."""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import AuthenticationError, ConfigError, NotFoundError
from preping.runtime import access
from preping.runtime.access import Right
from preping.runtime.channel import Store

# Of every secret that the store issues.
PREFIX = "prp_"

_ANONYMOUS = v1.Identity(name="anonymous", grants=access.ITSELF.grants, anonymous=True)
_CONFIGURED = {
    "agent": access.everywhere("agent token", v1.ROLE_AGENT),
    "feedback": access.everywhere("feedback token", v1.ROLE_FEEDBACK),
    # Somebody has to make the first named token.
    "operator": access.everywhere("operator token", v1.ROLE_ADMIN),
    "service": access.ITSELF,
}


class Directory(Protocol):
    """What only the store knows."""

    async def identify(self, secret: str) -> v1.Identity:
        """Raises AuthenticationError unless the store issued it, and it has not ended."""

    async def environments_of(self, run: str) -> set[str]:
        """Whatever a run's id or name may stand for. Empty if nothing."""


@dataclass
class Guard:
    is_open: bool = False
    # By hash: those that this process was given or has made up.
    tokens: dict[str, v1.Identity] = field(default_factory=dict)
    directory: Directory | None = None

    @classmethod
    def of(cls, settings: ProcessSettings) -> Self:
        """A role may have several tokens, separated by commas, so that one can be replaced with no gap."""
        tokens: dict[str, v1.Identity] = {}
        for role, identity in _CONFIGURED.items():
            for token in filter(None, map(str.strip, getattr(settings, f"{role}_token").split(","))):
                if tokens.setdefault(hashed(token), identity) != identity:
                    raise ConfigError(f"The {role} role has the same token as another. Give each its own.")
        return cls(is_open=not tokens, tokens=tokens)

    def invent(self, identity: v1.Identity) -> str:
        """A token that lasts as long as this process."""
        self.tokens[hashed(secret := secrets.token_hex(16))] = identity
        return secret

    async def admit(self, right: Right, secret: str, request: Any) -> v1.Identity:
        access.require(caller := await self._identify(secret), right)
        if not access.is_unscoped(caller, right):
            for environment, asked_for in (await self._environments_in(request)).items():
                access.require(caller, right, environment, asked_for=asked_for)
        return caller

    async def _identify(self, secret: str) -> v1.Identity:
        if known := self.tokens.get(hashed(secret)):
            return known
        if self.directory and secret.startswith(PREFIX):
            return await self.directory.identify(secret)
        if self.is_open:
            return _ANONYMOUS
        raise AuthenticationError("The bearer token is missing or wrong. Set PREPING_TOKEN.")

    async def _environments_in(self, request: Any) -> dict[str, str]:
        """Each with what names it. With none it is a listing, whose handler leaves out what the caller may not see."""
        found = {name: name} if (name := getattr(request, "name", "")) else {}
        holders = (request, getattr(request, "key", None))
        for run in filter(None, (getattr(each, key, "") for each in holders for key in ("run", "run_id"))):
            # An unknown run is refused like another team's, so that an answer does not tell which it is.
            found |= dict.fromkeys((self.directory and await self.directory.environments_of(run)) or {run}, run)
        return found


@dataclass(frozen=True)
class RemoteDirectory:
    """For a service that runs apart from the store."""

    store: Store

    async def identify(self, secret: str) -> v1.Identity:
        return (await self.store.as_caller(secret).access.Identify(v1.IdentifyRequest())).identity

    async def environments_of(self, run: str) -> set[str]:
        try:
            return {(await self.store.run(run)).name}
        except NotFoundError:
            return set()


def hashed(secret: str) -> str:
    """The secrets are random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def secret_in(context: Any) -> str:
    scheme, _, secret = str(dict(context.invocation_metadata()).get("authorization", "")).partition(" ")
    return secret if scheme.lower() == "bearer" else ""
