"""Tool lists that lose a tool, for a moment or for longer."""

import json

import pytest

from preping import v1
from preping.playbook import drift
from preping.playbook.editing import edit
from tests.support.processes import eventually
from tests.support.scripted_model import add

RULES = ["`get_extra` is slow.", "`lookup` is exact."]
# Each start of the server takes the next answer from the file, and the last one stays.
SERVER = """
import json, pathlib
_file = pathlib.Path({file!r})
_answers = json.loads(_file.read_text())
if _answers[1:]:
    _file.write_text(json.dumps(_answers[1:]))

def lookup(key):
    return key + " is present"

if _answers[0]:
    def get_extra():
        return "extra"
"""


@pytest.fixture
def lists(project, model):
    """Sets whether the next tool lists have the extra tool."""
    file = project.folder / "lists.json"

    def answer(*answers):
        (draft := file.with_suffix(".new")).write_text(json.dumps(answers))
        draft.replace(file)

    answer(True)
    model.script["curator"] = lambda request: {"operations": [add(rule, request.tasks[0]) for rule in RULES]}
    project.serve_module(SERVER.format(file=str(file))).size(1, 1).set(watch={"confirm_seconds": 0.1})
    return answer


async def test_a_build_confirms_that_a_tool_is_gone_and_its_bullets_return_with_it(project, model, lists):
    async def live_after_build(*answers):
        lists(*answers)
        built = await project.build()
        async with project.pipeline() as pipeline:
            return list((await pipeline.store.playbook("toy")).bullets), len(built.run.tools), built.contents

    first, _, _ = await live_after_build(True)
    model.script["curator"] = {"operations": []}
    project.set(review="always")

    assert await live_after_build(False, True) == (first, 2, RULES)
    assert await live_after_build(False) == (first[1:], 1, RULES[1:])
    assert await live_after_build(True) == (first[::-1], 2, RULES)


def test_a_watch_confirms_that_a_tool_is_gone_and_its_bullets_return_with_it(project, deployment, lists):
    def live():
        return deployment.call("Playbook", "GetPlaybook", name="toy").playbook

    def looks(decision):
        return deployment.metric("all", "preping_tool_list_checks_total", decision=decision)

    project.cli("build")
    project.set(review="always", watch={"seconds": 0.2})
    lists(False, True)
    deployment.start("all")
    eventually(lambda: looks("unchanged"))
    assert (looks("unconfirmed"), live().version) == (1, 1)

    lists(False)
    eventually(lambda: len(live().bullets) == 1)
    assert not live().withdrawn
    lists(True)
    eventually(lambda: len(live().bullets) == 2)

    assert (len(deployment.runs()), list(live().unpractised)) == (1, [])


def toolset(**descriptions):
    return v1.Toolset(tools=[{"name": name, "description": text} for name, text in descriptions.items()])


def learned(**bullets):
    playbook = drift.follow(v1.Playbook(), toolset(a="", b=""))
    for name, fields in bullets.items():
        playbook.bullets.add(id=name, content=f"About {name}.", **fields)
    return playbook


def test_a_bullet_returns_only_when_all_its_tools_are_as_they_were():
    playbook, served = learned(one={"tools": ["a"]}, both={"tools": ["a", "b"]}), []

    for tools in ({}, {"a": "changed", "b": ""}, {"a": "", "b": "changed"}, {"a": "", "b": ""}):
        playbook = drift.follow(playbook, toolset(**tools))
        served.append(([bullet.id for bullet in playbook.bullets], list(playbook.unpractised)))

    assert served == [([], []), ([], ["a"]), (["one"], ["b"]), (["one", "both"], [])]
    assert not playbook.withdrawn


def test_what_a_person_did_while_the_tool_was_gone_stands():
    pinned, cited = {"tools": ["a"], "pinned": True}, {"tools": ["a"], "sources": ["t"], "origin": v1.ORIGIN_LEARNED}
    playbook = drift.follow(learned(kept=pinned, approved=pinned, retired=pinned, cited=cited), toolset(b=""))
    changes = {
        v1.EDIT_KIND_APPROVE: {"id": "approved"},
        v1.EDIT_KIND_RETIRE: {"id": "retired"},
        v1.EDIT_KIND_RETRACT: {"sources": ["t"]},
    }
    edit(playbook, [v1.Change(kind=kind, bullet=bullet) for kind, bullet in changes.items()])

    playbook = drift.follow(playbook, toolset(a="", b=""))

    assert [(bullet.id, bullet.doubt) for bullet in playbook.bullets] == [("approved", ""), ("kept", "")]
    assert not playbook.pending
