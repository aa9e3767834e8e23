"""What the two clients share: their settings, and their copies of playbooks."""

import logging
import math
import os
import time
from pathlib import Path

from preping import v1
from preping.client.playbook import Playbook
from preping.errors import UnavailableError
from preping.runtime.address import Address, error_from, local

log = logging.getLogger("preping")

RECONNECT_SECONDS = 0.5


class BaseClient:
    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        tls: bool | None = None,
        ca: str | Path | None = None,
        max_age: float = 10,
        timeout: float = 5,
    ) -> None:
        """The defaults are PREPING_SERVER, PREPING_TOKEN, PREPING_TLS and PREPING_TLS_CA.

        A copy is used for `max_age` seconds before the store is asked whether it has changed.
        """
        ca = ca or os.environ.get("PREPING_TLS_CA")
        self._address = Address(
            server or os.environ.get("PREPING_SERVER") or local("memory-store"),
            (os.environ.get("PREPING_TOKEN", "") if token is None else token).strip(),
            os.environ.get("PREPING_TLS", "").lower() in ("1", "true", "yes", "on") if tls is None else tls,
            Path(ca) if ca else None,
        )
        self._max_age, self._timeout = max_age, timeout
        self._copies: dict[tuple[str, int], tuple[Playbook, float]] = {}

    def _fresh(self, name: str, version: int) -> Playbook | None:
        copy, good_until = self._copies.get((name, version), (None, 0))
        return copy if time.monotonic() < good_until else None

    def _request(self, name: str, version: int) -> v1.GetPlaybookRequest:
        copy, _ = self._copies.get((name, version), (None, 0))
        known = copy.version if copy else 0
        return v1.GetPlaybookRequest(name=name, version=version, known_version=known, view=v1.VIEW_STRUCTURED)

    def _received(self, name: str, version: int, response: v1.GetPlaybookResponse) -> Playbook:
        return self._keep(
            version, self._copies[name, version][0] if response.not_modified else Playbook(response.playbook)
        )

    def _last_copy(self, name: str, version: int, failure: Exception) -> Playbook:
        """Only an outage is papered over. A refusal or an archived playbook is an answer."""
        error = error_from(failure, self._address.target)
        if not isinstance(error, UnavailableError) or (name, version) not in self._copies:
            raise error from None
        log.warning("Serving the last copy of %s. %s", name, error)
        return self._keep(version, self._copies[name, version][0])

    def _raise_unless_outage(self, failure: Exception) -> None:
        if not isinstance(error := error_from(failure, self._address.target), UnavailableError):
            raise error from None

    def _keep(self, version: int, playbook: Playbook) -> Playbook:
        self._copies[playbook.name, version] = (playbook, math.inf if version else time.monotonic() + self._max_age)
        return playbook
