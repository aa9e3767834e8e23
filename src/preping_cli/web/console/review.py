"""What a held version would change, and a reviewer's word on each change."""

from collections.abc import Mapping
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping.errors import NotFoundError, PrepingError
from preping_cli.web.caller import store_for
from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.inputs import choice, expected_live, number, typed_in
from preping_cli.web.console.paging import page_of
from preping_cli.web.console.rendering import REFUSALS, redirect, render_form


async def review(request: Request, error: PrepingError | None = None) -> Response:
    env, store, typed = await environment_of(request), store_for(request), await typed_in(request)
    wanted, decisions = number(typed or request.query_params, "version"), _decisions(typed)
    try:
        held = await store.versions.GetReview(v1.GetReviewRequest(name=env.head.name, version=wanted))
    except REFUSALS as refusal:
        if typed:
            unsaved = await _unsaved(request, wanted, typed)
            return render_form(request, "overtaken.html", error or refusal, env=env, unsaved=unsaved)
        return render_form(request, "review.html", refusal if wanted else None, env=env, held=None)
    run = v1.Run()
    with suppress(NotFoundError):
        run = await store.run(held.run_id)
    offered = {change.bullet_id for change in held.changes}
    lapsed = [each for each in decisions.values() if each.bullet_id not in offered]
    page = page_of(request, held.changes)
    elsewhere = offered - {change.bullet_id for change in page.rows}
    return render_form(
        request,
        "review.html",
        error,
        env=env,
        held=held,
        run=run,
        page=page,
        decisions=decisions,
        carried=[each for each in decisions.values() if each.bullet_id in elsewhere],
        lapsed=lapsed,
        reason=typed.get("reason", ""),
        # Turning a page must not hide that another version has gone live.
        expected=expected_live(typed) if typed and not error else held.head.live,
    )


async def decide(request: Request) -> Response:
    typed, name = await typed_in(request), request.path_params["name"]
    if (action := choice(typed, "action", ("promote", "discard", "turn"))) == "turn":
        return await review(request)
    discard = action == "discard"
    decided = v1.ReviewRequest(
        name=name,
        version=number(typed, "version", None),
        expected_live=expected_live(typed),
        decisions=() if discard else _decisions(typed).values(),
        discard=discard,
        reason=typed.get("reason", ""),
    )
    try:
        head = (await store_for(request).versions.Review(decided)).head
    except REFUSALS as error:
        return await review(request, error)
    return redirect("playbooks", name, "versions", done="reject" if head.live == decided.expected_live else "promote")


def _decisions(typed: Mapping[str, str]) -> dict[str, v1.ChangeDecision]:
    """Without the plain acceptances, which need no decision."""
    ids = (key.removeprefix("decision-") for key in typed if key.startswith("decision-"))
    each = ((key, typed[f"decision-{key}"] != "accept", typed.get(f"reason-{key}", "").strip()) for key in ids)
    return {
        key: v1.ChangeDecision(bullet_id=key, reject=reject, reason=reason)
        for key, reject, reason in each
        if reject or reason
    }


async def _unsaved(request: Request, version: int, typed: Mapping[str, str]) -> list[tuple[str, str]]:
    """What the later reviewer wrote, beside the rule that it was about."""
    words: dict[str, str] = {}
    for own in (number(typed, "expected_live"), version):
        with suppress(NotFoundError):
            playbook = await store_for(request).version(request.path_params["name"], own)
            words |= {bullet.id: bullet.content for bullet in playbook.bullets}
    notes = [
        (f"{'Reject' if each.reject else 'Accept'}: {words.get(key, key)}", each.reason)
        for key, each in _decisions(typed).items()
    ]
    return notes + ([("Your note", typed["reason"])] if typed.get("reason") else [])


ROUTES = [Route("/playbooks/{name}/review", review), Route("/playbooks/{name}/review", decide, methods=["POST"])]
