"""A playbook's rules, each one's evidence, and a person's changes to them."""

from collections.abc import Mapping
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from preping import v1
from preping.errors import NotFoundError, PrepingError
from preping.playbook.operations import find
from preping.playbook.render import SECTIONS, grouped
from preping_cli.web.caller import store_for
from preping_cli.web.console.environment import environment_of
from preping_cli.web.console.inputs import choice, expected_live, matches, number, typed_in
from preping_cli.web.console.paging import page_of
from preping_cli.web.console.rendering import OUT_OF_REACH, REFUSALS, redirect, render_form

_VERBS = ("reword", "pin", "unpin", "retire", "approve")
_MAX_SOURCES = 20


async def rules(request: Request, error: PrepingError | None = None) -> Response:
    env, query = await environment_of(request), request.query_params.get("q", "")
    wanted = number(request.query_params, "version") or env.head.live
    playbook = await store_for(request).version(env.head.name, wanted) if wanted else v1.Playbook()
    groups = {"Pending, and not served": playbook.pending} | grouped(
        v1.Playbook(bullets=playbook.bullets, by_tool=True)
    )
    found = [
        (heading, bullet)
        for heading, bullets in groups.items()
        for bullet in bullets
        if matches(query, bullet.id, bullet.content, *bullet.tools)
    ]
    values = {"page": page_of(request, found), "query": query, "typed": await typed_in(request), "sections": SECTIONS}
    return render_form(request, "rules.html", error, env=env, playbook=playbook, **values)


async def add(request: Request) -> Response:
    typed, name = await typed_in(request), (await environment_of(request)).head.name
    try:
        section, tools = SECTIONS[choice(typed, "section", SECTIONS)], typed.get("tools", "").replace(",", " ").split()
        await _edit(request, typed, "add", v1.Bullet(content=typed.get("content", ""), section=section, tools=tools))
    except REFUSALS as error:
        return await rules(request, error)
    return redirect("playbooks", name, done="add")


async def rule(request: Request, error: PrepingError | None = None) -> Response:
    env, store, typed = await environment_of(request), store_for(request), await typed_in(request)
    playbook = await store.version(env.head.name, number(request.query_params, "version"))
    if (bullet := find([*playbook.bullets, *playbook.pending], wanted := request.path_params["rule"])) is None:
        if error:
            unsaved = [("Your wording", typed["content"])] if "content" in typed else []
            return render_form(request, "overtaken.html", error, env=env, unsaved=unsaved)
        raise NotFoundError(f"Version {playbook.version} of {playbook.name} has no rule {wanted[:40]!r}.")
    episodes: list[v1.Episode] = []
    experiments: list[v1.Experiment] = []
    for source in bullet.sources[-_MAX_SOURCES:]:
        with suppress(*OUT_OF_REACH):
            episodes += (await store.episodes([source])).values()
            experiments += await store.experiments([source])
    evidence = {"episodes": episodes, "experiments": experiments}
    return render_form(request, "rule.html", error, env=env, playbook=playbook, bullet=bullet, typed=typed, **evidence)


async def change(request: Request) -> Response:
    typed, name, bullet_id = await typed_in(request), request.path_params["name"], request.path_params["rule"]
    verb = choice(typed, "action", _VERBS)
    try:
        await _edit(request, typed, verb, v1.Bullet(id=bullet_id, content=typed.get("content", "")))
    except REFUSALS as error:
        return await rule(request, error)
    return redirect("playbooks", name, *(() if verb == "retire" else ("rules", bullet_id)), done=verb)


async def _edit(request: Request, typed: Mapping[str, str], verb: str, bullet: v1.Bullet) -> None:
    await store_for(request).versions.Edit(
        v1.EditRequest(
            name=request.path_params["name"],
            changes=[v1.Change(kind=v1.EditKind.Value(f"EDIT_KIND_{verb.upper()}"), bullet=bullet)],
            note=f"{verb} {bullet.id}".strip() + " by hand",
            expected_live=expected_live(typed),
        )
    )


ROUTES = [
    Route("/playbooks/{name}", rules),
    Route("/playbooks/{name}", add, methods=["POST"]),
    Route("/playbooks/{name}/rules/{rule}", rule),
    Route("/playbooks/{name}/rules/{rule}", change, methods=["POST"]),
]
