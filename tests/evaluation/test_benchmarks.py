"""BFCL is the real package. AppWorld's server is a stand-in, and so is MCP-Universe unless an interpreter is named."""

import asyncio
import json
import os
import sys

import pytest

from preping.config.file import read_yaml
from preping_eval.benchmarks import bfcl
from preping_eval.benchmarks.sidecar import sidecar
from preping_eval.cases import Case
from preping_eval.suites import Choice
from tests.support.json_server import http_server
from tests.support.project import ROOT
from tests.support.scripted_model import calls, verdict

UNIVERSE = """
import json, types

class Task:
    def __init__(self, path):
        self.task, self._config = json.load(open(path)), types.SimpleNamespace(cleanups=[])
    def get_question(self): return self.task["question"]
    def get_output_format(self): return self.task["output_format"]
    async def evaluate(self, answer):
        passed = json.loads(answer)["city"] == self.task["evaluators"][0]["value"]
        return [types.SimpleNamespace(passed=passed, reason="", error="")]
    async def prepare(self, *_): pass
    reset = cleanup = prepare
"""


def use(project, name):
    folder = ROOT / "benchmarks" / name
    project.values.pop("environment")
    return project.set(**read_yaml(folder / "preping.yaml"), config_dir=str(folder)).size(1, 1)


@pytest.mark.parametrize("category", bfcl.CATEGORIES)
async def test_bfcls_ground_truth_passes_200_of_200_and_doing_nothing_none(category):
    async def idle(*_):
        pass

    async with sidecar(sys.executable, bfcl.WORKER, 60) as worker:
        entries = await worker("entries", category=category)
        for entry in entries:
            turns = iter(range(len(entry["turns"])))

            async def replay(instruction, world, tools, entry=entry, turns=turns):
                for call in (await worker("truth", entry=entry))[next(turns)]:
                    await world.call(*call)

            assert await bfcl.play(worker, entry, replay) == "", entry["id"]
            assert await bfcl.play(worker, entry, idle)
    assert len(entries) == 200


async def test_no_argument_reaches_bfcls_eval_as_code(tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"

    async def attempt(instruction, world, tools):
        for arguments in ({"folder": f"' + str({code}) + '"}, {f"folder={code}) #": 1}, {"folder": float("inf")}):
            await world.call("cd", arguments)

    async with sidecar(sys.executable, bfcl.WORKER, 60) as worker:
        assert "turn 1" in await bfcl.play(worker, (await worker("entries", category="base"))[0], attempt)
    assert not mark.exists()


def test_bfcl_from_practice_to_a_scored_conversation(project, model):
    model.script["solver"] = lambda request: "Done." if request.results else calls(("ls", {}))
    use(project, "bfcl").cli("build")
    assert "glazes.txt" in model.asked("solver")[-1].results[0]

    async def first_entry():
        async with sidecar(sys.executable, bfcl.WORKER, 60) as worker:
            entries = await worker("entries", category="miss_func")
            (chosen,) = (
                Choice(None, sample=1).among([Case(id=str(place), instruction="x") for place in range(200)]).values()
            )
            entry = entries[int(chosen.id)]
            await worker("open", states={name: {} for name in entry["involved_classes"]})
            return entry, await worker("truth", entry=entry)

    entry, truth = asyncio.run(first_entry())

    def solve(request):
        messages = request.body["messages"]
        turn = truth[sum(message["role"] == "user" for message in messages) - 1]
        return calls(*turn) if turn and messages[-1]["role"] == "user" and "# Playbook" in request.text else "Done."

    model.script["solver"] = solve
    model.requests.clear()
    arms = project.json("eval", "bfcl", "--benchmark", "bfcl", "--category", "miss_func", "--sample", 1)["arms"]

    assert (arms["none"]["groups"], arms["playbook"]["groups"]) == ({"miss_func": 0}, {"miss_func": 1})
    first, last = ({tool["function"]["name"] for tool in model.requests[place].body["tools"]} for place in (0, -1))
    assert [sorted(last - first)] == list(map(sorted, entry["missed_function"].values()))


def test_appworld_counts_the_apis_in_code_and_gives_both_scores(project, model):
    api = {"description": "Does it.", "parameters": [{"name": "token", "type": "string", "required": True}]}
    seen = []

    def answer(path, body):
        seen.append((path, task := body.get("task_id")))
        outputs = {
            "/initialize": {"instruction": f"Instruction of {task}.", "supervisor": {}},
            "/execute": "three songs",
            "/evaluate": {"success": task != "b_2", "failures": []},
        }
        return (
            200,
            {},
            {"music": {"songs": api, "albums": api}} if path == "/api_docs" else {"output": outputs.get(path)},
        )

    code = "print(apis.music.songs(token='apis.music.albums()'))"
    model.script |= {
        "solver": lambda r: "Done." if r.results else calls(("execute", {"code": code})),
        "validator": verdict("three songs"),
    }
    (project.folder / "test.txt").write_text("a_1\na_2\nb_1\nb_2\n")
    with http_server(answer) as url:
        run = (
            use(project, "appworld")
            .set(environment={"plugin": {"options": {"url": url, "world": "train_1"}}})
            .json("build")
        )
        assert not any("Instruction of" in request.text for request in model.requests)
        result = project.json("eval", "appworld", "--benchmark", "appworld", "--tasks", "test.txt")

    assert run["totals"]["calls"] == {"music.songs": 1}
    assert "music.albums" in model.asked("proposer")[0].text
    assert [tool["function"]["name"] for tool in model.asked("solver")[0].body["tools"]] == ["execute"]
    assert result["arms"]["playbook"]["groups"] == {"task goal completion": 0.75, "scenario goal completion": 0.5}
    lifetimes = [path for path, _ in seen if path in ("/initialize", "/close")]
    assert lifetimes == ["/initialize", "/close"] * 9


def test_mcp_universe_through_its_task_files_and_evaluators(project, model, monkeypatch):
    if not (python := os.environ.get("PREPING_TEST_UNIVERSE_PYTHON")):
        (project.folder / "mcpuniverse/benchmark").mkdir(parents=True)
        (project.folder / "mcpuniverse/benchmark/task.py").write_text(UNIVERSE)
        monkeypatch.setenv("PYTHONPATH", str(project.folder))
    task = {
        "question": "Where?",
        "output_format": {"city": "[CITY]"},
        "evaluators": [{"func": "json -> get(city)", "op": "=", "value": "Oslo"}],
    }
    (project.folder / "tasks/maps").mkdir(parents=True)
    (project.folder / "tasks/maps/one.json").write_text(json.dumps(task))
    project.size(1, 1).cli("build")
    model.script["solver"] = lambda request: {"city": "Oslo" if "in lower case" in request.text else "Rome"}

    arms = project.json(
        "eval", "toy", "--benchmark", "mcp-universe", "--tasks", "tasks", "--python", python or sys.executable
    )["arms"]

    assert (arms["none"]["groups"], arms["playbook"]["groups"]) == ({"maps": 0}, {"maps": 1})
    assert "[CITY]" in model.asked("solver")[-1].user
