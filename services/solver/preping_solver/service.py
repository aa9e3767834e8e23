"""The solver as a service."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

import grpc

from preping import episodes, keys, v1
from preping.errors import InvalidRequestError, TaskError
from preping.experiments.checks import has_run
from preping.experiments.scope import Scope, Writes
from preping.models.session import Models
from preping.runtime.bus import Topic
from preping.runtime.host import Service
from preping.runtime.inbox import Handler
from preping.runtime.job import Job
from preping.runtime.worker import Worker
from preping.tools import learn_reset, writers_in
from preping_solver.confirming import confirmed_session
from preping_solver.experiments.lab import Lab
from preping_solver.experiments.runner import Runner
from preping_solver.experiments.task_check import prepare_check, run_check
from preping_solver.experiments.verify import verify
from preping_solver.permissions import check_names, require_tools
from preping_solver.read_back import StateReader
from preping_solver.replay import replay
from preping_solver.scheduler import Scheduler, has_lasting_writes
from preping_solver.session import Session, open_session
from preping_solver.solve import Assignment
from preping_solver.steps import solver, surveyor

_MAX_REPLAY_STEPS = 200


class Solver(Service, v1.SolverServiceServicer):
    name = "solver"
    apis = ("SolverService",)

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._scheduler = Scheduler(worker)

    def register(self, server: grpc.aio.Server) -> None:
        v1.add_SolverServiceServicer_to_server(self, server)

    def subscriptions(self) -> Mapping[Topic, Handler]:
        return {Topic.TASKS: self._on_task}

    async def ListTools(self, request: v1.ListToolsRequest, context: object) -> v1.ListToolsResponse:
        config = await self._worker.config(request.name)
        async with open_session(config, only_to_list=True) as session:
            check_names(session.toolset, config.environment)
            return v1.ListToolsResponse(toolset=session.toolset)

    async def Solve(self, request: v1.SolveRequest, context: object) -> v1.SolveResponse:
        if not request.task.instruction.strip():
            raise InvalidRequestError("The task has no instruction.")
        config = await self._worker.config(request.name)
        models = replace(self._worker.models(config, request.task.id), config=config.model.deployed)
        async with (
            self._scheduler.model_slots(config.name, models["solver"]),
            self._scheduler.session(config, "", lasting=has_lasting_writes(config)) as session,
        ):
            max_steps = config.run_settings().practice.max_steps
            trajectory = await _attempt(models, session, Assignment(request.task, max_steps, request.playbook))
            checks = [await session.call(check.tool, check.arguments_json) for check in request.checks]
        return v1.SolveResponse(trajectory=trajectory, usage=models.meter.totals.usage, checks=checks)

    async def Replay(self, request: v1.ReplayRequest, context: object) -> v1.ReplayResponse:
        if len(request.steps) > _MAX_REPLAY_STEPS:
            raise InvalidRequestError(f"A replay takes at most {_MAX_REPLAY_STEPS} steps.")
        config = await self._worker.config(request.name)
        async with self._scheduler.session(config, request.run_id, lasting=False) as session:
            learn_reset(session.toolset, request.reset)
            return v1.ReplayResponse(steps=await replay(session, request.steps))

    async def Verify(self, request: v1.VerifyRequest, context: object) -> v1.VerifyResponse:
        config = await self._worker.config(request.name)
        lab = Lab(self._scheduler, config, config.practice, request.playbook.reset)
        return v1.VerifyResponse(verification=await verify(lab, request.playbook))

    async def Rehearse(self, request: v1.RehearseRequest, context: object) -> v1.RehearseResponse:
        config = await self._worker.config(request.name)
        lab = Lab(self._scheduler, config, config.practice, request.reset, request.run_id)
        return await lab.rehearse(request.calls, request.check)

    async def _on_task(self, key: v1.Key) -> None:
        if key.study:
            await self._worker.step(key, self._check if key.stage == v1.STAGE_CHECK else self._experiment)
        elif key.stage == v1.STAGE_VERIFY:
            await self._worker.once(key, self._verify)
        elif key.stage == v1.STAGE_SURVEY:
            await self._worker.once(key, self._survey)
            await self._worker.publish(Topic.TRIGGERS, key)
        # The sweep repeats a task while it is queued, and a repeat must not travel on through every stage.
        elif await self._worker.once(keys.at(key, v1.STAGE_SOLVE), self._solve):
            await self._worker.publish(Topic.TRAJECTORIES, key)

    async def _survey(self, job: Job) -> v1.Record:
        async with confirmed_session(self._scheduler, job) as session:
            check_names(session.toolset, job.config.environment)
            require_tools(session.toolset)
            survey = v1.Survey(toolset=session.toolset)
            survey.submitted.extend(episodes.masked(each, session.mask.hide) for each in job.submitted)
            if not job.settings.practice.survey or job.run.submitted:
                return v1.Record(survey=survey)
            surveying = surveyor(models := job.models.about(f"{job.run.id}-survey"))
            survey.steps.extend(await surveying.survey(models, session))
            may_probe = session.toolset.resets and writers_in(session.toolset)
            reader, all_tools = StateReader(session, survey.steps), job.settings.practice.all_tools
            observations = await surveying.probe(models, reader, all_tools=all_tools) if may_probe else []
        learn_reset(survey.toolset, await self._scheduler.reset_shown(job.config, job.run.id, observations))
        return v1.Record(survey=survey)

    async def _solve(self, job: Job) -> v1.Record:
        if job.lease.wrote:
            raise TaskError("The episode was interrupted after a write, and this environment does not reset.")
        if job.settings.practice.mode == "docs":
            return v1.Record(trajectory=v1.Trajectory())
        in_trial = job.key.iteration == job.run.trial.iteration
        for_live = in_trial and job.key.task % 2 == 1
        playbook = await (
            self._worker.store.playbook(job.run.name, job.run.trial.against) if for_live else job.snapshot()
        )
        seen = await job.survey()
        lasting = has_lasting_writes(job.config, seen.toolset)
        async with (
            self._scheduler.model_slots(job.config.name, job.models["solver"]),
            self._scheduler.session(job.config, job.run.id, lasting=lasting) as session,
        ):
            session.before_write += [job.note_write] * lasting
            reader = (
                None if job.settings.bare or job.outcome.task.HasField("check") else StateReader(session, seen.steps)
            )
            practice, survey = job.settings.practice, None if in_trial else seen
            assignment = Assignment(
                job.outcome.task, practice.max_steps, playbook, survey, all_tools=in_trial or practice.all_tools
            )
            trajectory = await _attempt(job.models, session, assignment)
            observations, files = (await reader.observe(), await reader.changed_files()) if reader else ([], [])
        trajectory.read_back.extend([*(each.after for each in observations if each.before), *files])
        trajectory.reset = await self._scheduler.reset_shown(
            job.config, job.run.id, observations if seen.toolset.resets else []
        )
        return v1.Record(trajectory=trajectory)

    async def _experiment(self, job: Job) -> v1.Study:
        study, lab = await job.study(), self._lab(job)
        waiting = [each for each in (*study.experiments, *study.refutations) if not (each.problem or has_run(each))]
        if not job.lease.wrote:
            await lab.run_experiments(waiting, await job.survey())
        return v1.Study(experiments=waiting, reset=lab.reset, left_behind=lab.left_behind)

    async def _check(self, job: Job) -> v1.Study:
        lab, study = self._lab(job), await job.study()
        waiting = [each for each in study.candidates if not each.state and each.operation.bullet.HasField("check")]
        if job.lease.wrote:
            return v1.Study(left_behind=lab.left_behind)
        results = await asyncio.gather(*(lab.run_check(each.operation.bullet.check) for each in waiting))
        for candidate, check in zip(waiting, results, strict=True):
            candidate.operation.bullet.check.CopyFrom(check)
        return v1.Study(candidates=waiting, left_behind=lab.left_behind)

    async def _verify(self, job: Job) -> v1.Record:
        playbook = await self._worker.store.version(job.run.name, job.run.base_version)
        return v1.Record(verification=await verify(replace(self._lab(job), reset=playbook.reset), playbook))

    def _lab(self, job: Job) -> Lab:
        lab = Lab(self._scheduler, job.config, job.settings.practice, job.run.reset, job.run.id, job.note_write)
        if job.lease.wrote:
            lab.left_behind.append("a step was interrupted, and may have left objects whose names start with preping")
        return lab


async def _attempt(models: Models, session: Session, assignment: Assignment) -> v1.Trajectory:
    """The episode, and then its task's check if it has one."""
    await prepare_check(session, assignment.task.check)
    trajectory = await solver(models).solve(models, session, assignment)
    if assignment.task.HasField("check"):
        runner = Runner(session, Scope(session.toolset, Writes.ANY), readable=None)
        trajectory.check.CopyFrom(await run_check(runner, assignment.task.check))
        if problem := trajectory.check.problem:
            raise TaskError(f"The task's check is broken: {problem}.")
    return trajectory
