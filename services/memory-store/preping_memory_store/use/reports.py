"""Taking in a proxy's report. Nothing in one is trusted, and what is stored stays bounded."""

import hashlib
import math
import time

from preping import v1
from preping.config.file import Config
from preping.errors import BudgetSpentError, InvalidRequestError
from preping_memory_store.playbooks import versions
from preping_memory_store.runs.ledger import read_indexed
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Transaction
from preping_memory_store.use import backlog, masking

MAX_BYTES, MAX_CALLS, MAX_LEADS = 1_000_000, 1000, 100

_MAX_INCREMENT = 1_000_000
_KEPT_VERSIONS = 5
_KEPT_COUNTS = 5000
_KEPT_REQUESTS = 3000
_MINUTE = 60


def check(report: v1.ReportUseRequest) -> None:
    if len(report.calls) > MAX_CALLS or len(report.leads) > MAX_LEADS or report.ByteSize() > MAX_BYTES:
        raise InvalidRequestError(
            f"A report has at most {MAX_CALLS:,} counts, {MAX_LEADS} leads and {MAX_BYTES:,} bytes."
        )
    if any(min(each.calls, each.errors) < 0 for each in report.calls) or any(each.count < 0 for each in report.leads):
        raise InvalidRequestError("A report's counts are increments, and none may be negative.")


async def take_in(transaction: Transaction, reader: Transaction, config: Config, report: v1.ReportUseRequest) -> None:
    """Runs and versions are read with `reader`, so that a busy build cannot make the transaction start over."""
    name, online = config.name, config.online
    use = await transaction.get_or_empty((layout.USE, name), v1.Use)
    if report.request_id:
        if (digest := int.from_bytes(hashlib.sha256(report.request_id.encode()).digest()[:8])) in use.requests:
            return
        use.requests.append(digest)
        del use.requests[:-_KEPT_REQUESTS]
    _count_report(use, config)

    head = await versions.read_head(reader, name)
    # Those that were counted before stay known: a build knows none until its survey, and a playbook is slow to read.
    tools = {each.tool for each in use.calls}
    if not tools >= {each.tool for each in report.calls} | {each.tool for each in report.leads}:
        tools |= await _known_tools(reader, head)
    _add_calls(use, [each for each in report.calls if each.tool in tools and 0 <= each.version <= head.latest], head)
    transaction.put((layout.USE, name), use)

    leads = [masking.cleaned(each, online.lead_details) for each in report.leads if each.tool in tools and each.count]
    for lead in leads:
        lead.count = min(lead.count, _MAX_INCREMENT)
    await backlog.add(transaction, config, leads)


def _count_report(use: v1.Use, config: Config) -> None:
    now, limit = time.time(), config.online.reports_per_minute
    if now - use.since >= _MINUTE:
        use.since, use.reports = now, 0
    if use.reports >= limit:
        raise BudgetSpentError(
            f"{config.name} has had {limit:,} reports this minute, which is its online.reports_per_minute. "
            f"Try again in {math.ceil(use.since + _MINUTE - now)} s."
        )
    use.reports += 1


async def _known_tools(reader: Transaction, head: v1.PlaybookHead) -> set[str]:
    live = await versions.read_or_blank(reader, head.name, head.live)
    build = await read_indexed(reader, layout.BUILDS, head.name) or v1.Run()
    return {*build.tools, *(tool.name for tool in build.withheld), *(tool.name for tool in live.tools)}


def _add_calls(use: v1.Use, increments: list[v1.CallCount], head: v1.PlaybookHead) -> None:
    totals = {(each.tool, each.version): each for each in use.calls}
    for each in increments:
        before = totals.pop((each.tool, each.version), v1.CallCount())
        totals[each.tool, each.version] = v1.CallCount(
            tool=each.tool,
            version=each.version,
            calls=before.calls + min(each.calls, _MAX_INCREMENT),
            errors=before.errors + min(each.errors, _MAX_INCREMENT),
        )
    # After a rollback the live version may be an old one.
    kept = sorted({version for _, version in totals}, key=lambda each: (each == head.live, each))[-_KEPT_VERSIONS:]
    use.ClearField("calls")
    use.calls.extend([each for each in totals.values() if each.version in kept][-_KEPT_COUNTS:])
