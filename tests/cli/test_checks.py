"""A rule's check, once it is published: verify, explain, the report and the exports."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from preping import v1
from tests.support.one_task import keep_replay, made
from tests.support.processes import eventually
from tests.support.scripted_model import calls, verdict
from tests.support.studied import IGNORED, REPLACES, rule, script_study, set_mode


@pytest.fixture
def studied(project, model):
    return script_study(project, model, REPLACES, IGNORED)


def states(project, *flags, status):
    return {each["content"]: each["state"] for each in project.json("verify", "toy", *flags, status=status)["rules"]}


def test_verify_names_the_rule_that_a_change_concerns_and_no_other(studied, model):
    studied.cli("build")
    model.requests.clear()
    assert states(studied, status=0) == {REPLACES: "holds", IGNORED: "holds"}

    for mode, state in {"no-keep": "broken", "refusing": "inconclusive", "merging": "outdated"}.items():
        set_mode(studied, mode)
        assert states(studied, "--junit", "out.xml", status=1) == {REPLACES: state, IGNORED: "holds"}

    suite = ElementTree.parse(studied.folder / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.find("testcase/failure").text) == ("2", "1", REPLACES)
    set_mode(studied, "down")
    assert set(states(studied, status=1).values()) == {"inconclusive"}
    assert model.requests == []


def test_a_playbook_reads_by_tool_and_shows_each_trap_beside_its_fix(project, model):
    general = lambda request: rule("Ids are text.", request, why_unchecked="It is everywhere.")  # noqa: E731
    script_study(project, model, general, REPLACES, IGNORED).cli("build")
    bullet = next(each for each in project.json("show", "toy")["bullets"] if each["content"] == REPLACES)

    assert project.cli("show", "toy").stdout == (
        f"# Playbook for toy\n\n## `update_contact`\n- {REPLACES}\n\n## `list_contacts`\n- {IGNORED}\n\n"
        "## General\n- Ids are text.\n"
    )
    assert (bullet["evidence"], bullet["check"]) == ("checked", None)
    lines = project.cli("explain", "toy", bullet["id"]).stdout.splitlines()
    assert any("shows: $.tags lacks old" in line and "shows: $.tags count 2" in line for line in lines)
    project.cli("report", "toy")
    assert (project.folder / "toy-report.html").read_text().count("<b>Trap</b>") == 2
    exported = project.cli("export", "toy", "--format", "surprises").stdout
    assert f"> {REPLACES}\n\nTo reproduce it:\n\n    1. create_contact" in exported
    assert "> Ids are text.\n\nIt was seen in these calls" in exported
    project.cli("bullet", "edit", "toy", bullet["id"], "Other words.")
    assert project.json("explain", "toy", bullet["id"])["bullet"]["evidence"] is None


def test_an_imported_check_runs_only_once_approved(studied):
    studied.cli("build")
    studied.cli("export", "toy", "--checks", "--out", "toy.json")
    shutil.rmtree(studied.home)
    first, _ = studied.json("import", "toy", "toy.json")["added"]
    before, config = made(studied), ("--config", studied.file)

    assert (set(states(studied, *config, status=0).values()), made(studied)) == ({"skipped"}, before)
    studied.cli("bullet", "approve", "toy", first["id"])
    assert states(studied, *config, status=0)[first["content"]] == "holds"


JOBS = """
import random, secrets
jobs = {}
def start_job():
    jobs[key := "job_" + secrets.token_hex(5)] = random.randint(2, 3)
    return {"id": key}
def get_job(id):
    jobs[id] -= 1
    return {"id": id, "state": "RUNNING" if jobs[id] > 0 else "DONE", "took_ms": random.randrange(50)}
def list_customers():
    rows = [{"id": "cus_" + secrets.token_urlsafe(8), "name": name} for name in ("Ann", "Bo", "Cy")]
    return {"customers": random.sample(rows, 3), "took_ms": random.randrange(50)}
"""


@pytest.mark.parametrize("tools", [["list_customers"], ["start_job", "get_job", "get_job"]])
def test_a_recipe_with_random_ids_order_and_polls_holds_on_an_unchanged_server(project, model, tools):
    def solve(request):
        if not request.results:
            return calls((tools[0], {}))
        done = len(tools) == 1 or "DONE" in request.results[-1]
        return "Done." if done else calls(("get_job", {"id": json.loads(request.results[0])["id"]}))

    model.script |= {"solver": solve, "validator": verdict("id"), "curator": lambda r: {"operations": keep_replay(r)}}
    project.serve_module(JOBS).set(playbook={"recipes": True}).size(1, 1).cli("build")

    (bullet,) = project.json("show", "toy")["bullets"]
    assert [step["tool"] for step in bullet["recipe"]["steps"]][:3] == tools
    assert [project.json("verify", "toy")["holds"] for _ in range(3)] == [1] * 3
    project.serve_module(
        JOBS.replace("customers", "clients").replace("list_clients", "list_customers").replace("state", "s")
    )
    assert project.json("verify", "toy", status=1)["broken"] == 1
    project.serve_module(JOBS.replace("):\n", "):\n    assert False, '503'\n"))
    assert project.json("verify", "toy", status=1)["inconclusive"] == 1


def test_five_services_on_kafka_experiment_and_verify_through_the_store_alone(studied, deployment):
    deployment.with_backends().start().begin()
    assert deployment.finish().contents == sorted([REPLACES, IGNORED])
    set_mode(studied, "merging")

    result = studied.json("verify", "toy", status=1, env=deployment.client_env)

    assert (result["holds"], result["outdated"], len(deployment.runs())) == (1, 1, 1)


@pytest.mark.parametrize("guard", ["", "review", "pin", "down"])
def test_a_watch_withdraws_an_outdated_rule_as_review_and_pins_allow(studied, deployment, model, guard):
    studied.cli("build")
    if guard == "pin":
        studied.cli("bullet", "pin", "toy", studied.json("show", "toy")["bullets"][0]["id"])
    set_mode(studied, "down" if guard == "down" else "merging")
    model.script["curator"] = {"operations": []}
    model.requests.clear()
    studied.set(watch={"verify_seconds": 1}, review="always" if guard == "review" else "auto")
    deployment.start("all")

    def times_verified():
        return sum(line["event"] == "a rule did not hold" for line in deployment.logs("all"))

    eventually(lambda: times_verified() >= 2 * (1 + (guard == "down")) or (not guard and len(deployment.runs()) == 2))
    latest = deployment.finish().run
    live = [bullet.content for bullet in deployment.call("Playbook", "GetPlaybook", name="toy").playbook.bullets]
    assert live == [REPLACES] * bool(guard) + [IGNORED]
    assert len(deployment.runs()) == 1 + (guard in ("", "review"))
    if guard in ("", "review"):
        assert (latest.state, latest.withdrawn, bool(latest.hold)) == (v1.RUN_STATE_COMPLETED, [REPLACES], bool(guard))
        assert REPLACES in model.asked("experimenter")[0].user
        assert model.asked("proposer") == []
