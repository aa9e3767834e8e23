"""The solver as a service."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

import grpc

from preping import keys, v1
from preping.config.file import Config
from preping.errors import InvalidRequestError, TaskError
from preping.runtime.bus import Topic
from preping.runtime.host import Service
from preping.runtime.inbox import Handler
from preping.runtime.job import Job
from preping.runtime.worker import Worker
from preping_solver.episode import Episode, open_episode
from preping_solver.permissions import check_names, require_tools
from preping_solver.replay import replay
from preping_solver.solve import solve
from preping_solver.survey import survey

_MAX_REPLAY_STEPS = 200


class Solver(Service, v1.SolverServiceServicer):
    name = "solver"
    apis = ("SolverService",)

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._writers: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots: dict[str, asyncio.Semaphore] = {}

    def register(self, server: grpc.aio.Server) -> None:
        v1.add_SolverServiceServicer_to_server(self, server)

    def subscriptions(self) -> Mapping[Topic, Handler]:
        return {Topic.TASKS: self._on_task}

    async def ListTools(self, request: v1.ListToolsRequest, context: object) -> v1.ListToolsResponse:
        config = self._worker.catalog[request.name]
        async with open_episode(config) as episode:
            check_names(episode.toolset, config.environment)
            return v1.ListToolsResponse(toolset=episode.toolset)

    async def Solve(self, request: v1.SolveRequest, context: object) -> v1.SolveResponse:
        if not request.task.instruction.strip():
            raise InvalidRequestError("The task has no instruction.")
        config, models = self._worker.catalog[request.name], self._worker.models(request.name, request.task.id)
        async with self._practice(config) as episode:
            max_steps = config.run_settings().practice.max_steps
            trajectory = await solve(models, episode, request.task, request.playbook, max_steps)
            checks = [await episode.call(check.tool, check.arguments_json) for check in request.checks]
        return v1.SolveResponse(trajectory=trajectory, usage=models.meter.totals.usage, checks=checks)

    async def Replay(self, request: v1.ReplayRequest, context: object) -> v1.ReplayResponse:
        if len(request.steps) > _MAX_REPLAY_STEPS:
            raise InvalidRequestError(f"A replay takes at most {_MAX_REPLAY_STEPS} steps.")
        async with open_episode(self._worker.catalog[request.name]) as episode:
            return v1.ReplayResponse(steps=await replay(episode, request.steps))

    async def _on_task(self, key: v1.Key) -> None:
        if key.stage == v1.STAGE_SURVEY:
            await self._worker.once(key, self._survey)
            await self._worker.publish(Topic.TRIGGERS, key)
        else:
            await self._worker.once(keys.at(key, v1.STAGE_SOLVE), self._solve)
            await self._worker.publish(Topic.TRAJECTORIES, key)

    async def _survey(self, job: Job) -> v1.Record:
        async with open_episode(job.config) as episode:
            check_names(episode.toolset, job.config.environment)
            require_tools(episode.toolset)
            models = job.models.about(f"{job.run.id}-survey")
            steps = await survey(models, episode) if job.settings.practice.survey else []
            return v1.Record(survey=v1.Survey(toolset=episode.toolset, steps=steps))

    async def _solve(self, job: Job) -> v1.Record:
        if job.lease.wrote:
            raise TaskError("The episode was interrupted after a write, and this environment does not reset.")
        playbook, seen = await job.snapshot(), await job.survey()
        async with self._practice(job.config, job, seen.toolset) as episode:
            max_steps = job.settings.practice.max_steps
            return v1.Record(
                trajectory=await solve(job.models, episode, job.outcome.task, playbook, max_steps, seen.steps)
            )

    @asynccontextmanager
    async def _practice(
        self, config: Config, job: Job | None = None, toolset: v1.Toolset | None = None
    ) -> AsyncIterator[Episode]:
        """Episodes whose writes would last take turns."""
        environment = config.environment
        if toolset:
            may_write = not all(tool.read_only for tool in toolset.tools)
        else:
            may_write = environment.sandbox or bool(environment.allow)
        lasting = may_write and not environment.starts_afresh
        # More episodes than the model serves at once would only be idle processes.
        slots = self._slots.setdefault(config.name, asyncio.Semaphore(config.model.for_role("solver").concurrency))
        async with AsyncExitStack() as stack:
            if lasting:
                await stack.enter_async_context(self._writers[config.name])
            if lasting and job:
                await stack.enter_async_context(self._worker.exclusively(keys.environment(job.run.id)))
            async with slots, open_episode(config) as episode:
                episode.before_write = job.note_write if lasting and job else None
                yield episode
