"""What keeps a build cheap: only the tools that a task needs, and a stop when nothing new is found."""

import json

import pytest

from tests.support import scripted_model as scripted
from tests.support.scripted_model import add, calls
from tests.support.studied import REPLACES, script_study, tagging

FRUITS = ("apple", "pear", "plum", "fig", "lime", "kiwi", "date", "mango", "melon", "peach", "grape", "lemon")
NOTE = "How ripe it has to be. " * 100


def offered(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


@pytest.fixture
def large(project):
    ripeness = {"type": "object", "properties": {"level": {"type": "string", "description": NOTE}}}
    schema = {"type": "object", "properties": {"ripeness": ripeness}}
    tools = [{"name": f"pick_{each}", "description": f"Harvest one {each}.", "inputSchema": schema} for each in FRUITS]
    return project.add_tools(tools).size(1, 1)


async def test_the_solver_gets_its_tasks_tools_and_their_rules_and_can_find_the_rest(large, model):
    rules = {"lookup": "Keys are in lower case.", "pick_fig": "Figs bruise.", "pick_plum": "Plums stain."}
    model.script["curator"] = lambda request: {
        "operations": [add(content, request.tasks[0], tools=[tool]) for tool, content in rules.items()]
    }
    await large.build()
    model.requests.clear()
    moves = [
        calls(("find_tools", {"query": "I need figs"}), ("lookup", {"key": "a"})),
        calls(("find_tools", {"query": "pick_kiwi, contents"})),
        calls(("find_tools", {"query": "zebra"})),
        calls(("contents", {})),
        "Done.",
    ]
    model.script["solver"] = lambda _: moves.pop(0)

    built = await large.build()

    first, second, *_, last = model.asked("solver")
    assert offered(first) == ["find_tools", "lookup"]
    assert "pick_lemon" in first.body["tools"][0]["function"]["description"]
    assert offered(second) == ["find_tools", "lookup", "pick_fig"]
    assert set(offered(last)) == {*offered(second), "pick_kiwi", "contents"}
    assert [[each in request.text for each in rules.values()] for request in (first, second)] == [
        [True, False, False],
        [True, True, False],
    ]
    assert [last.results[place] for place in (0, 1, 3)] == [
        "You can now call: pick_fig.",
        "a is present",
        "No other tool matches.",
    ]
    assert list(built.outcomes[0].calls) == ["lookup", "contents"]
    assert "find_tools" not in model.asked("validator")[0].text


async def test_a_solver_that_only_searches_is_stopped(large, model):
    model.script["solver"] = calls(("find_tools", "not JSON"))

    assert "called no tool" in (await large.build()).run.reason
    assert len(model.asked("solver")) == 11


@pytest.mark.parametrize("setting", [{"preset": "paper"}, {"practice": {"all_tools": True}}])
async def test_the_paper_and_a_setting_offer_every_tool(large, model, setting):
    await large.set(**setting).build()

    assert {len(offered(request)) for request in model.asked("solver")} == {len(FRUITS) + 3}


async def test_a_trial_and_an_evaluation_offer_every_tool(large, model):
    await large.build()
    run = (await large.set(playbook={"trial": True}).build()).run
    trial = [each for each in model.asked("solver") if each.tasks[0].startswith(f"{run.id}-{run.trial.iteration}-")]
    model.requests.clear()
    (large.folder / "tasks.jsonl").write_text(json.dumps({"instruction": "Look up itembbbb.", "answer": "Done"}))
    large.cli("eval", "toy", "--tasks", "tasks.jsonl", "--config", large.file)

    for requests in (trial, model.asked("solver")):
        assert {len(offered(request)) for request in requests} == {len(FRUITS) + 3}


async def test_a_study_reads_only_its_own_tools_schemas_whole(large, model):
    await large.set(practice={"experiments": 1}).build()

    assert len(model.asked("experimenter")) == 2
    for request in model.asked("experimenter"):
        own = [each for each in FRUITS if f"pick_{each}" in request.user.partition("\n")[0]]
        assert 0 < request.text.count(NOTE) == len(own) < len(FRUITS)
        assert all(f"Harvest one {each}." in request.text for each in FRUITS)


@pytest.mark.parametrize(("given", "iterations"), [({}, 3), ({"iterations": 4}, 4)])
async def test_a_default_build_stops_when_an_iteration_finds_nothing_new(project, model, given, iterations):
    project.values["practice"] = {"tasks": 1, "experiments": 1, "survey": False} | given
    model.script["curator"] = lambda request: {
        "operations": [
            add(content, task, why_unchecked="No call shows it.")
            for task in request.tasks
            for number, content in enumerate(("Keys are in lower case.", "Ask `contents` first."), start=1)
            if task.endswith(f"-{number}-1")
        ]
    }

    run = (await project.set().build()).run

    assert (run.iteration, run.bullets) == (iterations, 2)
    assert ("Iteration 3 found nothing new" in run.reason) == (not given)


@pytest.mark.parametrize(("expected", "rounds"), [([("lacks", "old")], 2), ([("contains", "old")], 4), ([], 4)])
def test_a_study_stops_when_a_later_round_predicts_every_result(project, model, expected, rounds):
    script_study(project, model, REPLACES).set(practice={"experiments": 4})
    model.script["experimenter"] = {"experiments": [{"question": "Are tags kept?", "calls": tagging(*expected)}]}
    model.script["solver"] = lambda request: scripted.solve(request) if request.results else calls(("get_job", {}))

    summary = project.cli("build").stdout

    assert len(model.asked("experimenter")) == rounds
    assert ("a round that found nothing new" in summary) == (rounds == 2)
    assert REPLACES in project.cli("show", "toy").stdout
