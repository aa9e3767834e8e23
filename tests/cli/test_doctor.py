import os

from tests.support.processes import free_port
from tests.support.scripted_model import Http, calls


def test_doctor_passes_a_working_setup_and_names_each_fix(project, model, deployment):
    model.script |= {"proposer": {"greeting": "Hello"}, "solver": calls(("ping", {}))}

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

    model.script |= {
        "proposer": Http(500),
        "solver": Http(400, '"auto" tool choice requires --enable-auto-tool-choice'),
    }
    nowhere = dict.fromkeys(("PREPING_REDIS", "PREPING_KAFKA"), f"127.0.0.1:{free_port()}")
    unwell = project.json("doctor", project.file, "--mcp", "no-such-program", env=os.environ | nowhere, status=1)

    fixes = ["command works by itself", "not answering", "model.native_tools", "PREPING_REDIS", "PREPING_KAFKA"]
    assert all(fix in check["detail"] and not check["ok"] for fix, check in zip(fixes, unwell["checks"], strict=True))
