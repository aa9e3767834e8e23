"""One run, with its tasks and experiments."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import keys, v1
from preping.config.run import RunSettings
from preping.diagnostics import Diagnostics
from preping.errors import AccessError, NotFoundError, PrepingError
from preping.overlap import overlap_notice
from preping.runtime.channel import Store
from preping_cli.progress import share_done
from preping_cli.report.charts import charts_of
from preping_cli.web.caller import store_for
from preping_cli.web.console.inputs import choice, typed_in
from preping_cli.web.console.paging import page_of
from preping_cli.web.console.rendering import OUT_OF_REACH, REFUSALS, redirect, render, render_form


async def run_page(request: Request, error: PrepingError | None = None) -> Response:
    store = store_for(request)
    found = await store.runs.GetRun(v1.GetRunRequest(run=request.path_params["run"]))
    progress, run, verification, closed = found.progress, found.progress.run, None, ""
    studies: dict[int, v1.Study] = {}
    head = v1.PlaybookHead()
    if run.version:
        head = (await store.versions.ListVersions(v1.ListVersionsRequest(name=run.name))).head
    try:
        with suppress(NotFoundError):  # Asked only to learn whether this person may open the run's tasks.
            await store.record(keys.for_task(keys.task_id(run.id, 1, 1), v1.STAGE_VALIDATE))
        for status in run.studies:
            with suppress(NotFoundError):
                studies[status.number] = (await store.record(keys.study(run.id, status.number))).study
    except AccessError as refusal:
        closed = str(refusal)
    if run.cause == "verify":
        with suppress(*OUT_OF_REACH):
            verification = (await store.record(keys.verification(run.id))).verification
    tasks = [(iteration, outcome) for iteration in reversed(progress.iterations) for outcome in iteration.outcomes]
    active = await _active_with(store, run)
    return render_form(
        request,
        "run.html",
        error,
        run=run,
        head=head,
        obstacle=found.notice,
        stalled=not found.notice and any(each.stalled for each in active if each.id == run.id),
        overlap=overlap_notice(run, active),
        figures=Diagnostics.of(run),
        practice=RunSettings.of(run).practice,
        share=min(1, share_done(progress)),
        charts=charts_of(progress) if run.tools and len(progress.iterations) > 1 else [],
        page=page_of(request, [*verification.rules, *verification.recipes] if verification else tasks),
        studies=studies,
        closed=closed,
    )


async def control(request: Request) -> Response:
    run, service = request.path_params["run"], store_for(request).runs
    action = choice(await typed_in(request), "action", ("cancel", "resume"))
    try:
        if action == "cancel":
            await service.CancelRun(v1.CancelRunRequest(run=run))
        else:
            await service.ResumeRun(v1.ResumeRunRequest(run=run))
    except REFUSALS as error:
        return await run_page(request, error)
    return redirect("runs", run)


async def task(request: Request) -> Response:
    store, wanted = store_for(request), request.path_params["task"]
    progress = await store.progress(request.path_params["run"])
    outcomes = (outcome for iteration in progress.iterations for outcome in iteration.outcomes)
    if (outcome := next((each for each in outcomes if each.task.id == wanted), None)) is None:
        raise NotFoundError(f"Run {progress.run.id} has no task {wanted[:40]!r}.")
    return render(request, "task.html", run=progress.run, outcome=outcome, episode=await store.episode(outcome.task))


async def experiment(request: Request) -> Response:
    store, wanted = store_for(request), request.path_params["experiment"]
    run, key = await store.run(request.path_params["run"]), keys.study_of(wanted)
    study = (await store.record(key)).study if key and key.run_id == run.id else v1.Study()
    if (found := next((each for each in (*study.experiments, *study.refutations) if each.id == wanted), None)) is None:
        raise NotFoundError(f"Run {run.id} has no experiment {wanted[:40]!r}.")
    return render(request, "experiment.html", run=run, experiment=found)


async def _active_with(store: Store, run: v1.Run) -> list[v1.Run]:
    """Its environment's runs in progress, if it is one. Only a listing says which have stalled."""
    if run.state != v1.RUN_STATE_RUNNING:
        return []
    return list((await store.runs.ListRuns(v1.ListRunsRequest(name=run.name, active=True))).runs)


ROUTES = [
    Route("/runs/{run}", run_page),
    Route("/runs/{run}", control, methods=["POST"]),
    Route("/runs/{run}/tasks/{task}", task),
    Route("/runs/{run}/experiments/{experiment}", experiment),
]
