"""All five services around one configuration, for the commands that practise on this machine."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc

from preping import v1
from preping.config.catalog import Catalog
from preping.config.file import Config
from preping.config.run import RunSettings
from preping.errors import RefusedError
from preping.models.agent import AgentEndpoint, open_agent
from preping.models.local.weights import require_extra
from preping.models.pool import ModelPool
from preping.models.prices import require_prices
from preping.runtime.bus import Bus
from preping.runtime.channel import Store
from preping.runtime.host import Service
from preping.runtime.worker import Worker
from preping_cli.embedded import embedded
from preping_cli.output import tell
from preping_cli.progress import follow
from preping_curator.service import Curator
from preping_proposer.service import Proposer
from preping_solver.permissions import require_tools
from preping_solver.service import Solver
from preping_validator.service import Validator


@dataclass(frozen=True)
class Pipeline:
    config: Config
    channel: grpc.aio.Channel
    pool: ModelPool
    runs: set[str]

    @property
    def store(self) -> Store:
        return Store(self.channel)

    async def toolset(self) -> v1.Toolset:
        return (await v1.SolverServiceStub(self.channel).ListTools(v1.ListToolsRequest(name=self.config.name))).toolset

    async def finish(self, request: v1.StartRunRequest) -> v1.Run:
        """Starts a run, or takes up the one with this request id, and waits for it to complete."""
        run = (await self.store.runs.StartRun(request)).run
        if run.state != v1.RUN_STATE_COMPLETED:
            await self.store.runs.ResumeRun(v1.ResumeRunRequest(run=run.id))
            self.runs.add(run.id)
            run = await follow(self.store, run.id)
            self.runs.remove(run.id)
        if run.state != v1.RUN_STATE_COMPLETED:
            raise RefusedError(f"Run {run.id} stopped. {run.reason}")
        return run

    async def check(self, settings: RunSettings) -> v1.Toolset:
        """Finds what is wrong before any money or any download is spent."""
        models = self.config.model
        require_prices(models, settings.practice)
        require_tools(toolset := await self.toolset())
        if models.embedded:
            require_extra()
            tell(
                "The embedded model is for trying Preping. A stronger one writes a better playbook: "
                "name it with --model and --base-url.",
                "yellow",
            )
        await self.pool.check(models, may_probe=not settings.bare)
        return toolset


@asynccontextmanager
async def open_pipeline(home: Path, config: Config, agent: AgentEndpoint | None = None) -> AsyncIterator[Pipeline]:
    catalog = Catalog([config])
    runs: set[str] = set()

    async with (
        ModelPool(tell, agent) as pool,
        embedded(
            home, catalog, lambda channel, bus: workers(channel, bus, catalog, pool, runs), ends_on_failure=True
        ) as channel,
    ):
        yield Pipeline(config, channel, pool, runs)


def workers(channel: grpc.aio.Channel, bus: Bus, catalog: Catalog, pool: ModelPool, runs: set[str]) -> list[Service]:
    """The four services beside the store. They attend only to `runs`."""
    worker = Worker(catalog, Store(channel), bus, pool, v1.SolverServiceStub(channel))
    return [Proposer(worker, runs), Solver(worker), Validator(worker), Curator(worker)]


@contextmanager
def agent_for(config: Config, home: Path, scope: str, *, deployed: bool = False) -> Iterator[AgentEndpoint | None]:
    """The user's agent, if it is the model. Its answers are kept only if the work is cut short."""
    if not (config.model.agent or (deployed and config.model.deployed.agent)):
        yield None
        return
    tell("Your agent is the model. Requests wait for `preping agent next` and `preping agent reply`.", "yellow")
    with open_agent(home, scope) as agent:
        yield agent
        agent.forget()
