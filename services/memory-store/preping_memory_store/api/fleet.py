"""FleetService: every environment at a glance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import Message

from preping import spending, v1
from preping.config.catalog import Catalog
from preping.diagnostics import Diagnostics
from preping.runtime.access import CALLER, Right, may
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database
from preping_memory_store.use.backlog import count_recurring

M = TypeVar("M", bound=Message)

_RUN_FIELDS = ("id", "name", "state", "reason", "cause", "version", "create_time", "update_time")


@dataclass(frozen=True)
class Fleet(v1.FleetServiceServicer):
    database: Database
    catalog: Catalog

    async def ListEnvironments(
        self, request: v1.ListEnvironmentsRequest, context: object
    ) -> v1.ListEnvironmentsResponse:
        async def read(bucket: str, kind: type[M]) -> Mapping[str, M]:
            if not request.name:
                return await self.database.all(bucket, kind)
            own = await self.database.reader().get((bucket, request.name), kind)
            return {} if own is None else {request.name: own}

        heads, totals = await read(layout.HEADS, v1.PlaybookHead), await read(layout.TOTALS, v1.Totals)
        latest, builds = await read(layout.LATEST, v1.Run), await read(layout.BUILDS, v1.Run)
        verified, leads = await read(layout.VERIFIED, v1.LastVerification), await read(layout.LEADS, v1.Backlog)
        announced = (await read(layout.REGISTRATIONS, v1.Registration)).values()
        buildable = {config.name for config in self.catalog if request.name in ("", config.name)}
        buildable |= {each.name for each in announced if not each.removed}
        names = sorted(name for name in {*buildable, *heads, *latest} if may(CALLER.get(), Right.VIEW, name))
        ids = {index[name].id for index in (latest, builds) for name in names if name in index}
        runs = {run.id: run for run in await self.database.many(list(map(layout.run, ids)), v1.Run)}

        response = v1.ListEnvironmentsResponse()
        for name in names:
            usage, backlog = totals.get(name, v1.Totals()).usage, leads.get(name, v1.Backlog())
            own = response.environments.add(
                head=heads.get(name) or v1.PlaybookHead(name=name),
                buildable=name in buildable,
                last_run=_brief(runs[latest[name].id]) if name in latest else None,
                last_verification=verified.get(name),
                coverage=Diagnostics.of(runs[builds[name].id]).tool_coverage if name in builds else None,
                cost=spending.cost(usage),
                tokens=spending.tokens(usage),
                leads=count_recurring(backlog),
            )
            for rule in () if request.name else own.last_verification.failing:
                rule.content = rule.reason = ""
        return response


def _brief(run: v1.Run) -> v1.Run:
    return v1.Run(**{field: getattr(run, field) for field in _RUN_FIELDS})
