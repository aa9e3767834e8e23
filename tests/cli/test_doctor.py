import os

from tests.support.processes import free_port
from tests.support.scripted_model import Http


def test_doctor_passes_a_working_setup_and_names_each_fix(project, model, deployment):
    well = project.json("doctor", env=os.environ | deployment.with_backends().env)

    assert [check["check"] for check in well["checks"]] == [
        "environment",
        "structured reply from scripted",
        "tool call from scripted",
        "Redis",
        "Kafka",
    ]
    assert well["ok"]
    assert project.calls == []
    assert [len(request.results) for request in model.asked("solver")] == [0, 1]
    assert [tool["function"]["name"] for tool in model.asked("solver")[0].body["tools"]] == [
        "lookup",
        "contents",
        "save",
    ]
    assert "check" in model.asked("curator")[0].schema["properties"]["operations"]["items"]["properties"]

    model.script |= {
        "proposer": Http(500),
        "solver": Http(400, '"auto" tool choice requires --enable-auto-tool-choice'),
    }
    nowhere = dict.fromkeys(("PREPING_REDIS", "PREPING_KAFKA"), f"127.0.0.1:{free_port()}")
    unwell = project.json("doctor", project.file, "--mcp", "no-such-program", env=os.environ | nowhere, status=1)

    fixes = ["command works by itself", "not answering", "model.native_tools", "PREPING_REDIS", "PREPING_KAFKA"]
    assert all(fix in check["detail"] and not check["ok"] for fix, check in zip(fixes, unwell["checks"], strict=True))


def test_doctor_runs_no_reset_hook_but_misses_its_program(project):
    found = project.set(environment={"reset": {"command": "./no-such-reset"}}).json("doctor", status=1)

    assert "not a program" in found["checks"][0]["detail"]


def test_with_an_agent_as_the_model_no_endpoint_is_tried(project, model):
    assert project.json("doctor", "--agent")["ok"]
    assert not model.requests
