"""Metrics read from the store's own counts, so that no restart or redelivery can skew them.

Every replica of the store reports the same values: combine them with `max`, not `sum`.
"""

import asyncio
import time
from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from preping import gate, v1
from preping.diagnostics import Diagnostics
from preping.errors import PrepingError
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database
from preping_memory_store.use.backlog import count_recurring

_FATES = [gate.fate_name(fate) for fate in v1.Fate.values() if fate]
_ENDINGS = ("completed", "held", "failed", "cancelled")
_CANDIDATE_ENDINGS = ("checked", "observed", "check_failed", "refuted", "untested")
_REFUSAL_SECONDS = 5
_SPENDER = ["environment", "role", "model"]


class StoreCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._database, self._loop = database, asyncio.get_running_loop()

    def describe(self) -> Iterable[Metric]:
        return []

    def collect(self) -> Iterable[Metric]:
        """Runs on the exporter's thread."""
        up = GaugeMetricFamily("preping_storage_up", "Whether the store could read its storage.")
        try:
            families = asyncio.run_coroutine_threadsafe(self._read(), self._loop).result(timeout=8)
        except (PrepingError, TimeoutError):
            families = []
        up.add_metric([], bool(families))
        return [up, *families]

    async def _read(self) -> list[Metric]:
        totals = await self._database.all(layout.TOTALS, v1.Totals)
        heads = await self._database.all(layout.HEADS, v1.PlaybookHead)
        latest, active = await self._runs(layout.BUILDS), await self._runs(layout.ACTIVE)
        failing = _failing(await self._database.all(layout.VERIFIED, v1.LastVerification), heads)
        use = _use(await self._database.all(layout.USE, v1.Use), await self._database.all(layout.LEADS, v1.Backlog))
        return [
            *await self._room(),
            *_counts(totals),
            *_spending(totals),
            *_playbooks(heads),
            *_activity(latest, active, totals),
            *use,
            failing,
        ]

    async def _room(self) -> list[Metric]:
        try:
            await self._database.storage.require_room()
            # Just under the limit, only large writes are refused.
            takes_writes = not self._database.reader().was_full_within(_REFUSAL_SECONDS)
        except PrepingError:
            takes_writes = False
        writable = GaugeMetricFamily("preping_storage_writable", "Whether the storage takes writes.", takes_writes)
        share = await self._database.storage.share_used()
        return [
            writable,
            GaugeMetricFamily("preping_storage_used_ratio", "Of Redis's maxmemory, or of the disk.", share),
        ]

    async def _runs(self, index: str) -> list[v1.Run]:
        entries = await self._database.all(index, v1.Run)
        return await self._database.many([layout.run(entry.id) for entry in entries.values()], v1.Run)


def _counts(totals: dict[str, v1.Totals]) -> list[Metric]:
    tasks = CounterMetricFamily("preping_tasks", "Practice tasks that have ended.", labels=["environment", "fate"])
    runs = CounterMetricFamily("preping_runs", "Runs that have ended.", labels=["environment", "ending"])
    rules = CounterMetricFamily("preping_candidates", "Candidate rules that ended.", labels=["environment", "ending"])
    for name, own in totals.items():
        for fate in _FATES:
            tasks.add_metric([name, fate], own.fates[fate])
        for ending in _ENDINGS:
            runs.add_metric([name, ending], own.endings[ending])
        for ending in _CANDIDATE_ENDINGS:
            rules.add_metric([name, ending], own.rules[ending])
    return [tasks, runs, rules]


def _spending(totals: dict[str, v1.Totals]) -> list[Metric]:
    cost = CounterMetricFamily("preping_cost_dollars", "Absent where the price is unknown.", labels=_SPENDER)
    requests = CounterMetricFamily("preping_model_requests", "Answered model requests.", labels=_SPENDER)
    tokens = CounterMetricFamily("preping_tokens", "The three kinds do not overlap.", labels=[*_SPENDER, "kind"])
    for name, own in totals.items():
        for usage in own.usage:
            spender = [name, usage.role, usage.model]
            requests.add_metric(spender, usage.requests)
            tokens.add_metric([*spender, "uncached"], usage.input_tokens - usage.cached_tokens)
            tokens.add_metric([*spender, "cached"], usage.cached_tokens)
            tokens.add_metric([*spender, "output"], usage.output_tokens)
            if usage.HasField("cost"):
                cost.add_metric(spender, usage.cost)
    return [cost, requests, tokens]


def _playbooks(heads: dict[str, v1.PlaybookHead]) -> list[Metric]:
    meaning = "Bullets in the live version, by their evidence."
    evidence = GaugeMetricFamily("preping_playbook_evidence", meaning, labels=["environment", "evidence"])
    for name, head in heads.items():
        evidence.add_metric([name, "checked"], head.checked)
        evidence.add_metric([name, "observed"], head.observed)
        evidence.add_metric([name, "none"], head.bullets - head.checked - head.observed)
    return [
        evidence,
        _gauge("playbook_version", "The live version; 0 for none.", {name: head.live for name, head in heads.items()}),
        _gauge(
            "playbook_bullets", "Bullets in the live version.", {name: head.bullets for name, head in heads.items()}
        ),
        _gauge("playbook_tokens", "Tokens in the live version.", {name: head.tokens for name, head in heads.items()}),
        _gauge("versions_held", "Versions that await review.", {name: len(head.held) for name, head in heads.items()}),
    ]


def _failing(verified: dict[str, v1.LastVerification], heads: dict[str, v1.PlaybookHead]) -> Metric:
    meaning = "Live rules that did not hold when they were last verified."
    family = GaugeMetricFamily("preping_rules_failing", meaning, labels=["environment", "state"])
    for name, last in ((name, last) for name, last in verified.items() if name in heads and heads[name].live):
        for state in ("outdated", "broken", "inconclusive"):
            number = v1.RuleState.Value(f"RULE_STATE_{state.upper()}")
            family.add_metric([name, state], sum(rule.state == number for rule in last.failing))
    return family


def _activity(latest: list[v1.Run], active: list[v1.Run], names: Iterable[str]) -> list[Metric]:
    running, idle = dict.fromkeys(names, 0.0), dict.fromkeys(names, 0.0)
    for run in active:
        running[run.name] = running.get(run.name, 0) + 1
        idle[run.name] = max(idle.get(run.name, 0), time.time() - run.update_time.seconds)
    coverage = {run.name: Diagnostics.of(run).tool_coverage or 0 for run in latest}
    return [
        _gauge("tool_coverage_ratio", "The share of permitted tools that the latest build called.", coverage),
        _gauge("runs_active", "Runs in progress.", running),
        _gauge("run_idle_seconds", "The longest that a run in progress has gone without progress.", idle),
    ]


def _use(uses: dict[str, v1.Use], backlogs: dict[str, v1.Backlog]) -> list[Metric]:
    labels = ["environment", "tool", "version"]
    calls = CounterMetricFamily("preping_proxy_calls", "Tool calls that proxies reported.", labels=labels)
    errors = CounterMetricFamily("preping_proxy_errors", "Those of them that failed.", labels=labels)
    for name, use in uses.items():
        for each in use.calls:
            calls.add_metric([name, each.tool, str(each.version)], each.calls)
            errors.add_metric([name, each.tool, str(each.version)], each.errors)
    waiting: dict[str, float] = {name: count_recurring(own) for name, own in backlogs.items()}
    return [calls, errors, _gauge("leads", "Recurring failures that wait for a build.", waiting)]


def _gauge(name: str, meaning: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"preping_{name}", meaning, labels=["environment"])
    for environment, value in values.items():
        family.add_metric([environment], value)
    return family
