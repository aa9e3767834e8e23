"""What the proxy tells the store about real use, where the environment has turned that on."""

import asyncio
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog

from preping import v1
from preping.errors import AccessError, BudgetSpentError, NotFoundError, PrepingError, UnavailableError
from preping.runtime.channel import Store
from preping.text import to_json
from preping_solver.masking import clip_hidden

log = structlog.get_logger()

_REPORT_SECONDS = 15
_LAST_REPORT_SECONDS = 1
_MAX_ENTRIES = 100
_MAX_ARGUMENTS = 30
_MAX_DETAIL = 500


class Use:
    def __init__(self, name: str, hide: Callable[[str], str]) -> None:
        self._name, self._hide = name, hide
        self._lock = threading.Lock()  # The relays count on one thread, and the reports leave on another.
        self._calls: Counter[tuple[str, int, bool]] = Counter()
        self._leads: dict[tuple[str, ...], v1.Lead] = {}
        # Sent again under the same id until the store has answered.
        self._unanswered: v1.ReportUseRequest | None = None

    def count(self, tool: str, version: int, *, failed: bool) -> None:
        with self._lock:
            if (key := (tool, version, failed)) in self._calls or len(self._calls) < _MAX_ENTRIES:
                self._calls[key] += 1

    def note_lead(self, tool: str, arguments: dict[str, Any], error: str) -> None:
        key = (tool, *sorted(arguments)[:_MAX_ARGUMENTS])
        with self._lock:
            if key not in self._leads and len(self._leads) < _MAX_ENTRIES:
                values, error = (clip_hidden(each, _MAX_DETAIL, self._hide) for each in (to_json(arguments), error))
                self._leads[key] = v1.Lead(tool=tool, arguments=key[1:], arguments_json=values, error=error)
            if key in self._leads:
                self._leads[key].count += 1

    async def report_to(self, store: Store) -> None:
        """Until cancelled, and once more then."""
        try:
            while True:
                await asyncio.sleep(_REPORT_SECONDS)
                await self._report(store)
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._report(store), _LAST_REPORT_SECONDS)

    async def _report(self, store: Store) -> None:
        try:
            if self._calls and not self._unanswered:
                policy = await store.feedback.GetUsePolicy(v1.GetUsePolicyRequest(name=self._name))
                request = self._take(details=policy.details)
                self._unanswered = request if policy.enabled else None
            if self._unanswered:
                await store.feedback.ReportUse(self._unanswered)
        except (UnavailableError, BudgetSpentError):
            return
        except (AccessError, NotFoundError):
            self._take(details=False)  # An agent's token, or a playbook with no environment: nobody asked for reports.
        except PrepingError as error:
            self._take(details=False)
            log.warning("Use is not reported", cause=str(error))
        self._unanswered = None

    def _take(self, *, details: bool) -> v1.ReportUseRequest:
        with self._lock:
            calls, leads, self._calls, self._leads = self._calls, self._leads, Counter(), {}
        request = v1.ReportUseRequest(name=self._name, leads=leads.values(), request_id=secrets.token_hex(8))
        for (tool, version, failed), count in calls.items():
            request.calls.add(tool=tool, version=version, calls=count, errors=count * failed)
        for lead in () if details else request.leads:
            lead.arguments_json = lead.error = ""
        return request
