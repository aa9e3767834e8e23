"""From an experiment to a rule that has been checked and has faced a refuter."""

import json
import re
from collections import Counter

import pytest

from preping import spending, v1
from tests.support import scripted_model as scripted
from tests.support.one_task import SMALL, made
from tests.support.scripted_model import Http, add, call, calls, is_judging, verdict
from tests.support.studied import CHECKS, CONTACTS, IGNORED, REPLACES, is_revising, rule, script_study, tagging, told

# Enough tools for a second study.
SPARE = "".join(f"def spare_{number}(): return 1\n" for number in range(10))


async def test_a_surprise_becomes_a_checked_rule_whose_check_agents_never_see(project, model):
    experiments = [[call("get_job", ("equals", "DONE"), more={"repeat": True})], tagging(("contains", "old"))]
    built = await script_study(project, model, IGNORED, REPLACES, experiments=experiments).build()

    assert {(bullet.content, bullet.evidence) for bullet in built.bullets} == {
        (content, v1.EVIDENCE_KIND_CHECKED) for content in CHECKS
    }
    assert not any(bullet.HasField("check") for bullet in built.bullets)
    assert (dict(built.run.totals.rules), built.run.totals.experiments) == ({"checked": 2}, 3)
    followed_up = model.asked("experimenter")[1].user
    assert followed_up.index("NOT AS EXPECTED: contains old") < followed_up.index("<data>DONE")
    assert "Question" not in told(model, "refuter")
    assert REPLACES in model.asked("proposer")[0].user


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ({"trap": tagging(("contains", "old")), "fix": tagging(keep=True)}, "expected get_contact contains old"),
        ({"trap": tagging(("contains", "new")), "fix": tagging(keep=True)}, "hold for the fix too"),
        ({"trap": tagging(("lacks", "old")), "fix": [call("list_contacts")]}, "the same read"),
        ({"trap": tagging(), "fix": tagging(keep=True)}, "has no assertion"),
        ({"trap": tagging(("lacks", "old")), "fix": []}, "both a trap and a fix"),
        ({"trap": [call("get_contact", ("lacks", "old"), id="x")], "fix": [call("get_contact", id="c1")]}, "failed"),
        ({"trap": [call("teleport", ("lacks", "a"))], "fix": [call("teleport")]}, "no such tool"),
        (
            {
                "trap": [call("get_job", more={"label": "first"}), call("get_job", ("equals", "{{first}}"))],
                "fix": [call("get_job"), call("get_job")],
            },
            "must name a get_job call",
        ),
    ],
)
async def test_a_rule_whose_check_fails_is_not_published_even_as_observed(project, model, check, why):
    def word(request):
        return rule(REPLACES, request, check=None if is_revising(request) else check, why_unchecked="Trust me.")

    built = await script_study(project, model, word).build()

    assert (built.bullets, dict(built.run.totals.rules)) == ([], {"check_failed": 1})
    assert why in told(model, "curator")
    assert model.asked("refuter") == []


async def test_a_rule_with_no_check_says_why_and_still_faces_the_refuter(project, model):
    rules = [
        lambda request: rule("It is slow on Sundays.", request, why_unchecked="It depends on the day."),
        lambda request: rule("It likes nobody.", request, op="retire" if is_revising(request) else "add"),
    ]
    (bullet,) = (await script_study(project, model, *rules).build()).bullets

    assert (bullet.content, bullet.evidence) == ("It is slow on Sundays.", v1.EVIDENCE_KIND_OBSERVED)
    assert "Sundays" in told(model, "refuter")


@pytest.mark.parametrize(
    ("rulings", "served"),
    [(["refuted"], []), (["narrow", "stands"], [REPLACES]), (["narrow", "narrow"], [])],
)
async def test_a_rule_that_overstates_goes_back_once(project, model, rulings, served):
    def word(request):
        return rule(REPLACES, request, **{} if is_revising(request) else {"content": "Every update wipes everything."})

    script_study(project, model, word)
    attack, verdicts = model.script["refuter"], iter(rulings)
    model.script["refuter"] = lambda request: (
        {"verdicts": [{"id": request.tasks[0], "verdict": next(verdicts), "reason": "Only the tags."}]}
        if is_judging(request)
        else attack(request)
    )

    assert (await project.build()).contents == served
    assert next(verdicts, None) is None
    assert ("Only the tags." in told(model, "curator")) == (len(rulings) == 2)


@pytest.mark.parametrize("attack", [[], [call("teleport")], [call("get_contact", id="nobody")], [call("@files")]])
async def test_a_refutation_that_ran_nothing_is_no_pass(project, model, attack):
    script_study(project, model, REPLACES)
    experiments = {"experiments": [{"question": "?", "calls": attack}] * bool(attack)}
    model.script["refuter"] = lambda request: scripted.refute(request) if is_judging(request) else experiments

    assert (await project.build()).bullets == []
    assert [each["content"] for each in project.json("show", "toy", "--ids")["pending"]] == [REPLACES]


async def test_an_attack_on_the_first_wording_is_no_pass_for_the_second(project, model):
    script_study(project, model, REPLACES)
    attack, verdicts = model.script["refuter"], ["stands", "narrow"]
    model.script["refuter"] = lambda request: (
        {"verdicts": [{"id": request.tasks[0], "verdict": verdicts.pop(), "reason": "So."}]}
        if is_judging(request)
        else (attack(request) if len(verdicts) == 2 else {"experiments": []})
    )

    assert dict((await project.build()).run.totals.rules) == {"untested": 1}


async def test_retiring_a_rule_does_not_let_its_twin_in_untested(project, model):
    (old,) = (await script_study(project, model, REPLACES).build()).bullets
    retire = lambda request: add(REPLACES, request.tasks[0]) | {"op": "retire", "id": old.id}  # noqa: E731
    twin = lambda request: add(REPLACES + " Do.", request.tasks[0])  # noqa: E731
    script_study(project, model, retire, twin, IGNORED)

    assert (await project.build()).contents == [IGNORED]


async def test_the_rules_of_one_broken_study_wait_for_a_person(project, model):
    def word(request):
        return rule(REPLACES if "spare_9" in request.user else IGNORED, request)

    script_study(project, model, word)
    project.serve_module(CONTACTS.format(mode="").replace("mode.exists()", "False") + SPARE)
    model.before = lambda request: Http(400, "no") if request.role == "refuter" and REPLACES in request.user else None

    assert (await project.build()).contents == [IGNORED]
    assert [each["content"] for each in project.json("show", "toy", "--ids")["pending"]] == [REPLACES]


@pytest.mark.parametrize("role", ["experimenter", "curator", "refuter"])
async def test_a_role_that_breaks_fails_the_run_and_resume_repeats_no_experiment(project, model, role):
    script_study(project, model, REPLACES, experiments=[[call("get_job")]])
    model.before = lambda request: Http(500, "out of order") if request.role == role else None
    assert "out of order" in (await project.build()).run.reason
    model.before = lambda _: None

    assert (await project.build(resume=True)).contents == [REPLACES]
    assert made(project).count(("get_job", {})) == 1


async def test_a_bad_experiment_costs_only_itself_and_the_model_is_told_why(project, model):
    bad = {
        "no such tool": [call("teleport")],
        "environment.deny": [call("delete_contact", id="c1")],
        "not a JSON object": [{"tool": "get_job", "arguments_json": "{oops"}],
        "refers to no earlier call": [call("get_contact", id="{{3:$.id}}")],
        "finds nothing": [call("list_contacts"), call("get_contact", id="{{1:$.id}}")],
        "cannot be used": [call("list_contacts", ("equals", "1", "$.[["))],
        "(OSError)": [call("create_contact", name="/" + "語" * 100)],
        "(RecursionError)": [{"tool": "get_job", "arguments_json": '{"a":' + "[" * 600 + "]" * 600 + "}"}],
        "limit of 30 calls": [call("get_job")] * 31,
        "/etc/hosts, which is outside": [call("create_contact", name="/etc/hosts")],
        "../x, which is outside": [call("create_contact", name="<workdir>/../x")],
    }
    goes_on = [call("get_contact", id="nobody"), call("get_contact", id="c1")]
    script_study(project, model, experiments=[*bad.values(), goes_on]).set(environment={"deny": ["delete_contact"]})

    assert (await project.build()).run.totals.experiments == 1
    assert [why for why in [*bad, "Zoe"] if why not in model.asked("experimenter")[1].user] == []
    assert not {"create_contact", "delete_contact", "get_job"} & {tool for tool, _ in made(project)}


async def test_a_lesson_from_practice_is_tested_before_the_next_iteration_sees_it(project, model):
    script_study(project, model).size(2, 1)
    write = calls(("update_contact", {"id": "c1", "tags": ["new"]}), ("@files", {}))
    false = {"trap": tagging(("contains", "old")), "fix": tagging(keep=True)}
    model.script |= {
        "experimenter": {"experiments": []},
        "solver": lambda request: "Done." if request.results else write,
        "validator": verdict("ok"),
        "curator": lambda request: {
            "operations": [rule(REPLACES, request), add("False.", request.tasks[0], check=false)]
        },
    }

    assert (await project.build()).contents == [REPLACES]
    last = model.asked("solver")[-1]
    assert (REPLACES in last.text, "False." in last.text, "no such tool" in last.results[1]) == (True, False, True)
    assert all("+changed Zoe" in model.asked(role)[0].user for role in ("validator", "reflector"))


def test_without_a_sandbox_experiments_only_read_and_the_summary_says_what_is_missed(project, model):
    script_study(project, model, IGNORED, REPLACES, experiments=[tagging(), [call("list_contacts")]])

    summary = project.set(environment={"sandbox": False, "allow": ["*_contact"]}).cli("build").stdout

    assert {tool for tool, _ in made(project)} == {"list_contacts"}
    assert [bullet["content"] for bullet in project.json("show", "toy")["bullets"]] == [IGNORED]
    assert "create_contact, update_contact, delete_contact (experiments write only in a sandbox" in summary


@pytest.mark.parametrize("own_objects", [True, False])
async def test_on_shared_data_experiments_change_only_their_own_objects(project, model, own_objects):
    create, remove = (
        call("create_contact", name="{{own}}"),
        call("delete_contact", more={"cleanup": True}, id="{{1:$.id}}"),
    )
    experiments = [
        [create, call("update_contact", id="{{1:$.id}}", tags=["mine"]), remove],
        [create, call("update_contact", id="c1", tags=["{{own}}"]), remove],
        [call("list_contacts"), call("delete_contact", id="{{1:$.names[0]}}")],
        [create],
    ]
    script_study(project, model, experiments=experiments)

    built = await project.set(environment={"resets": False}, practice={"own_objects": own_objects}).build()

    writes = Counter(tool for tool, _ in made(project) if tool != "list_contacts")
    assert writes == ({"create_contact": 3, "update_contact": 1, "delete_contact": 2} if own_objects else {})
    assert len(built.run.left_behind) == own_objects
    assert not re.search(r"\bc1\b", json.dumps(made(project)))  # As a word, since a random label may hold it.


async def test_on_shared_data_a_write_is_not_repeated_and_a_label_cannot_borrow_ownership(project, model):
    create = call("create_contact", ("contains", "never"), more={"label": "c", "repeat": True}, name="{{own}}")
    borrow = [create, call("list_contacts", more={"label": "c"}), call("delete_contact", id="{{c:$.names[0]}}")]
    script_study(project, model, experiments=[borrow])

    await project.set(environment={"resets": False}, practice={"own_objects": True}).build()

    assert [tool for tool, _ in made(project) if tool != "list_contacts"] == ["create_contact"]


async def test_the_refuter_is_shown_earlier_rules_so_that_it_can_turn_down_a_repeat(project, model):
    await script_study(project, model, REPLACES).build()
    again = "Tags are lost in `update_contact`."
    await script_study(project, model, lambda request: rule(REPLACES, request, content=again)).build()

    assert model.asked("refuter")[-1].user.index(REPLACES) < model.asked("refuter")[-1].user.index(again)


async def test_the_next_build_is_told_what_was_asked_and_found(project, model):
    await script_study(project, model, REPLACES).build()
    model.requests.clear()
    again = await project.build()

    assert all(text in model.asked("experimenter")[0].user for text in ("Question 1?", REPLACES))
    assert (again.contents, model.asked("refuter")) == ([REPLACES], [])


@pytest.mark.parametrize("cap", [4000, 30_000])
async def test_experiments_keep_within_a_cap(project, model, cap):
    built = await script_study(project, model, REPLACES).set(practice={"max_tokens": cap}).size(10, 4).build()

    assert built.run.state == v1.RUN_STATE_COMPLETED
    assert spending.tokens(built.run.totals.usage) <= 1.1 * cap
    assert built.contents == [REPLACES] * (cap > 10_000)


@pytest.mark.parametrize(
    ("settings", "rounds"),
    [
        ({}, 3),
        ({"playbook": {"recipes": False}}, 0),
        ({"preset": "paper"}, 0),
        ({"model": SMALL}, 0),
        ({"limits": {"experiments": 1}}, 1),
        ({"limits": {"experiments": 0}}, 0),
    ],
)
async def test_how_many_rounds_a_build_has(project, model, settings, rounds):
    model.script["experimenter"] = {"experiments": [{"question": "?", "calls": [call("contents")]}]}
    model.script["curator"] = {"operations": []}
    project.values["practice"].pop("experiments")
    await project.set(playbook={"recipes": True}).set(**settings).size(1, 1).build()

    assert len(model.asked("experimenter")) == rounds
