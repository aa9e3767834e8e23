"""Reviewing a held version one change at a time, and the log of who did what."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import InvalidRequestError, NotFoundError, PrepingError, RefusedError
from preping_cli.embedded import open_store
from tests.support.project import ROOT
from tests.support.scripted_model import add
from tests.support.studied import IGNORED, REPLACES, script_study, told


async def call(service, method, **fields):
    async with open_store(ProcessSettings()) as store:
        return await getattr(getattr(store, service), method)(getattr(v1, f"{method}Request")(name="toy", **fields))


async def live():
    return sorted(bullet.content for bullet in (await call("playbooks", "GetPlaybook")).playbook.bullets)


async def events():
    return [(each.action, each.version) for each in reversed((await call("access", "ListEvents")).events)]


def rejecting(*changes, reason="It is wrong."):
    return [v1.ChangeDecision(bullet_id=change.bullet_id, reject=True, reason=reason) for change in changes]


@pytest.fixture
async def held(project):
    """Version 1 adds three rules, and awaits review."""
    await project.set(review="always").size(1, 4).build()
    return await call("versions", "GetReview")


async def test_a_rejected_rule_stays_out_of_this_version_and_of_the_next_build(project, model, held):
    unwanted, *others = held.changes
    await call("versions", "Review", version=1, decisions=rejecting(unwanted))
    assert await live() == sorted(change.after.content for change in others)

    model.script["curator"] = lambda request: {
        "operations": [add(each, request.tasks[0]) for each in (unwanted.after.content, "Ask `contents` first.")]
    }
    await project.build(fresh=True)

    added = [each.after.content for each in (await call("versions", "GetReview")).changes if each.HasField("after")]
    assert added == ["Ask `contents` first."]
    assert unwanted.after.content in model.asked("curator")[-1].user.partition("The owner removed these")[2]


async def test_a_rule_from_experiments_does_not_come_back_when_the_whole_version_was_rejected(project, model):
    await script_study(project, model, REPLACES).set(review="always").build()
    await call("versions", "Review", version=1, decisions=rejecting(*(await call("versions", "GetReview")).changes))
    with pytest.raises(NotFoundError):
        await live()

    assert (await script_study(project, model, REPLACES, IGNORED).build()).contents == [IGNORED]
    assert "The owner has settled or removed these" in told(model, "curator")


async def test_a_discarded_version_bans_nothing_and_cannot_be_promoted(project, held):
    await call("versions", "Review", version=1, discard=True, reason="Built on bad data.")

    with pytest.raises(RefusedError, match=r"was rejected.*Built on bad data"):
        await call("versions", "Promote", version=1)
    assert (await project.build()).contents == sorted(change.after.content for change in held.changes)


async def test_a_rejected_removal_keeps_the_rule(project, model, held):
    await call("versions", "Review", version=1)
    before = await live()
    model.script["curator"] = lambda request: {"operations": [add("Ask `contents` first.", request.tasks[0])]}
    await project.build(fresh=True)
    kept = next(each for each in (await call("versions", "GetReview")).changes if not each.HasField("after"))

    await call("versions", "Review", version=2, expected_live=1, decisions=rejecting(kept))

    assert kept.before.content in before
    assert await live() == sorted(["Ask `contents` first.", kept.before.content])


async def test_a_version_that_is_always_reviewed_comes_with_its_trial(project, held):
    await call("versions", "Review", version=1)

    run = (await project.set(playbook={"trial": True}).build()).run

    assert (run.hold, run.trial.against, run.trial.compared) == ("every version is reviewed first", 1, 4)


async def test_of_two_reviewers_at_once_one_wins_and_the_other_is_told_what_happened(held):
    requests = [v1.ReviewRequest(name="toy", version=1, decisions=rejecting(each)) for each in held.changes[:2]]
    async with open_store(ProcessSettings()) as store:
        results = await asyncio.gather(*map(store.versions.Review, requests), return_exceptions=True)

    (loser,) = [place for place, each in enumerate(results) if isinstance(each, RefusedError)]
    assert "Version 2 of toy is live now, and not 0. The last change was 'promote' by local" in str(results[loser])
    assert await live() == sorted(held.changes[place].after.content for place in (loser, 2))


@pytest.mark.parametrize(
    ("decision", "cause"),
    [({"reject": True, "reason": " "}, "needs a reason"), ({"bullet_id": "nope"}, "changes no bullet 'nope'")],
)
async def test_a_bad_review_changes_and_logs_nothing(held, decision, cause):
    before = await events()
    decisions = [*rejecting(held.changes[0]), {"bullet_id": held.changes[1].bullet_id} | decision]

    with pytest.raises(InvalidRequestError, match=cause):
        await call("versions", "Review", version=1, decisions=decisions)

    assert (await call("versions", "GetReview"), await events()) == (held, before)


async def test_a_change_whose_event_cannot_be_written_does_not_happen(project, held):
    with closing(sqlite3.connect(project.home / "store.sqlite")) as database:
        database.execute(
            "CREATE TRIGGER no_events BEFORE INSERT ON cells WHEN NEW.bucket LIKE '%event%' "
            "BEGIN SELECT RAISE(ABORT, 'no room for events'); END"
        )

    with pytest.raises(PrepingError):
        await call("versions", "Promote")

    assert await call("versions", "GetReview") == held


async def test_the_log_names_every_change_with_its_actor(project, held):
    await call("versions", "Review", version=1, decisions=rejecting(held.changes[0], reason="Not so \x1b[2Jhere."))
    await call("versions", "Edit", changes=[{"kind": v1.EDIT_KIND_PIN, "bullet": {"id": held.changes[1].bullet_id}}])
    rules = {"name": "toy", "version": 1, "bullets": [{"id": "a", "section": "pitfalls", "content": "Mind the gap."}]}
    (project.folder / "rules.json").write_text(json.dumps(rules))
    project.cli("import", "toy", "rules.json")
    await call("versions", "Rollback")

    logged = project.json("log", "toy")["events"][::-1]

    assert [(each["action"], each["version"]) for each in logged] == [
        *(("start_run", 0), ("hold", 1), ("reject", 1), ("promote", 2)),
        *(("edit", 3), ("import", 4), ("rollback", 3)),
    ]
    assert [each["actor"].partition(":")[0] for each in logged if each["time"]] == ["local", "preping", *["local"] * 5]
    assert "Reason: Not so" in logged[2]["detail"]
    assert "\x1b" not in logged[2]["detail"]
    assert [each["number"] for each in project.json("log", "toy", "--limit", 2, "--before", 4)["events"]] == [3, 2]
    assert "no environment named 'tyo'" in project.error("log", "tyo")


async def test_a_review_on_the_command_line(project, held):
    unwanted, *others = (change.after for change in held.changes)
    assert f"+ {unwanted.id}  {unwanted.content}" in project.cli("review", "toy").stdout
    assert "Name the --version" in project.error("review", "toy", "--accept")

    project.cli("review", "toy", "--version", 1, "--accept", "--reject", unwanted.id, "--reason", "It is wrong.")

    assert await live() == sorted(bullet.content for bullet in others)
    assert "'reject' by local" in project.error("review", "toy", "--version", 1, "--accept")


async def test_the_releases_store_shows_in_the_fleet_and_begins_a_log(project):
    project.home.mkdir()
    shutil.copy(ROOT / "tests/fixtures/format-1/store.sqlite", project.home)

    (toy,) = (await call("fleet", "ListEnvironments")).environments
    listed = (await call("versions", "ListVersions")).versions
    await call("versions", "Rollback")

    assert (toy.head.live, [each.version for each in listed]) == (2, [2, 1])
    assert toy.last_run.id
    assert toy.tokens
    assert await events() == [("rollback", 1)]
