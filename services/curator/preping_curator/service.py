"""The curator as a service."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import grpc

from preping import gate, keys, v1
from preping.config.run import MAX_TASKS
from preping.errors import BudgetSpentError, InvalidRequestError
from preping.models.session import Models
from preping.playbook import operations
from preping.playbook.size import within
from preping.runtime.bus import Topic
from preping.runtime.host import Service
from preping.runtime.inbox import Handler
from preping.runtime.job import Job
from preping.runtime.worker import Worker
from preping.tools import check_steps
from preping_curator import review, rules, steps
from preping_curator.changes import Curation, docs_of, scope_of
from preping_curator.curate import Batch, batch_size
from preping_curator.recipes import Replay
from preping_curator.reflect import Material, read_docs


class Curator(Service, v1.CuratorServiceServicer):
    name = "curator"
    apis = ("CuratorService",)

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def register(self, server: grpc.aio.Server) -> None:
        v1.add_CuratorServiceServicer_to_server(self, server)

    def subscriptions(self) -> Mapping[Topic, Handler]:
        return {Topic.VERDICTS: self._on_verdict}

    async def Curate(self, request: v1.CurateRequest, context: object) -> v1.CurateResponse:
        _check(request)
        models = self._worker.models(config := await self._worker.config(request.name))
        toolset = (await self._worker.solver.ListTools(v1.ListToolsRequest(name=request.name))).toolset
        admitted = [episode for episode in request.episodes if gate.admits(config.gate.policy(), episode)]
        response = v1.CurateResponse(playbook=request.playbook)
        for start in range(0, len(admitted), size := batch_size(models)):
            batch, replay = admitted[start : start + size], self._replay(v1.Run(name=request.name))
            learned = await asyncio.gather(
                *(
                    _learn(
                        models, replay, Material(each, request.playbook, v1.Survey(toolset=toolset), config.playbook)
                    )
                    for each in batch
                )
            )
            lessons = {episode.task.id: lesson for episode, lesson in zip(batch, learned, strict=True)}
            curation = await steps.curator(models).curate(
                models, Batch(response.playbook, lessons, v1.Survey(toolset=toolset), config.playbook)
            )
            response.operations.extend(curation.operations)
            changed, _ = operations.apply(response.playbook, curation.operations, config.playbook)
            response.playbook.CopyFrom(within(changed, config.playbook.max_tokens))
        response.usage.extend(models.meter.totals.usage)
        return response

    async def _on_verdict(self, key: v1.Key) -> None:
        if key.study:
            await self._worker.step(
                key, partial(rules.word, self._worker.store) if key.stage == v1.STAGE_WORD else rules.revise
            )
            return
        if key.stage == v1.STAGE_REVIEW:
            await self._worker.once(key, self._review)
        await self._worker.once(keys.at(key, v1.STAGE_REFLECT), self._learn)
        # Whoever held the draft looks again after letting go, so a lesson that arrived meanwhile is not stranded.
        while await self._worker.holding(keys.draft(key.run_id), self._curate):
            for due in await self._worker.unclaimed(key.run_id):
                if due.stage == v1.STAGE_REFLECT:
                    await self._worker.publish(Topic.VERDICTS, due)
        await self._worker.publish(Topic.TRIGGERS, keys.draft(key.run_id))

    async def _learn(self, job: Job) -> v1.Record:
        task, survey = job.outcome.task, await job.survey()
        if job.settings.practice.mode == "docs":
            return v1.Record(lesson=await read_docs(job.models, docs_of(task.tools, survey.toolset)))
        episode = v1.Episode(task=task, trajectory=(await job.result_of(v1.STAGE_SOLVE)).trajectory)
        if job.settings.gate.enabled and job.settings.gate.tell_curator:
            episode.verdict.CopyFrom((await job.result_of(v1.STAGE_VALIDATE)).verdict)
        settings, replay = job.settings.playbook, self._replay(job.run)
        playbook = await (job.draft() if settings.curation == "serial" else job.snapshot())
        return v1.Record(lesson=await _learn(job.models, replay, Material(episode, playbook, survey, settings)))

    async def _review(self, job: Job) -> v1.Record:
        bullets = list(filter(operations.is_code_written, (await job.draft()).bullets))
        toolset, lesson = (await job.survey()).toolset, v1.Lesson()
        for start in range(0, len(bullets), review.BATCH):
            batch = bullets[start : start + review.BATCH]
            episodes = await self._worker.store.episodes(task for bullet in batch for task in bullet.sources[:1])
            with suppress(BudgetSpentError):  # The rest wait for the next build.
                lesson.operations.extend(
                    await steps.reviewer(job.models).review(
                        job.models, batch, episodes, toolset, scope_of(job, toolset)
                    )
                )
        return v1.Record(lesson=lesson)

    async def _curate(self, job: Job) -> None:
        records = self._worker.store.records
        due = (await records.ListDue(v1.ListDueRequest(run_id=job.run.id))).keys
        waiting = [key for key in due if key.stage == v1.STAGE_CURATE][: batch_size(job.models)]
        waiting = [key for key in waiting if keys.task_of(key) in job.lease.batch] or waiting
        lessons = {keys.task_of(key): (await job.read(keys.at(key, v1.STAGE_REFLECT))).lesson for key in waiting}
        batch = v1.CommitBatchRequest(lease=job.lease, task_ids=lessons)
        if lessons:
            job.charged_to, job.lease.batch[:] = waiting[0], lessons
            await job.renew()
            draft, survey = await job.draft(), await job.survey()
            scope, tested = scope_of(job, survey.toolset), await self._worker.store.being_tested(job.run)
            for key in waiting if scope else ():
                lessons[keys.task_of(key)].steps.extend((await job.read(keys.at(key, v1.STAGE_SOLVE))).trajectory.steps)
            waiting_lessons = Batch(draft, lessons, survey, job.settings.playbook, scope, tested)
            try:
                curation = await steps.curator(job.models).curate(job.models, waiting_lessons)
            except BudgetSpentError:
                curation = Curation(waiting_lessons.settled)
            batch.operations.extend(curation.operations)
            batch.dropped = curation.dropped
        await job.commit(batch)

    def _replay(self, run: v1.Run) -> Replay:
        async def replay(calls: Sequence[v1.Step]) -> list[v1.Step]:
            request = v1.ReplayRequest(name=run.name, steps=calls, run_id=run.id, reset=run.reset)
            return list((await self._worker.once_known(lambda: self._worker.solver.Replay(request))).steps)

        return replay


async def _learn(models: Models, replay: Replay, material: Material) -> v1.Lesson:
    return await steps.reflector(models).learn(models.about(material.episode.task.id), replay, material)


def _check(request: v1.CurateRequest) -> None:
    ids = {episode.task.id for episode in request.episodes} - {""}
    if len(ids) != len(request.episodes) or len(ids) > MAX_TASKS:
        raise InvalidRequestError(f"Send at most {MAX_TASKS} episodes, each with a task id of its own.")
    if not all(bullet.section for bullet in request.playbook.bullets):
        raise InvalidRequestError("Every bullet needs a section.")
    for episode in request.episodes:
        check_steps(episode.trajectory.steps)
