"""What an agent uses, against a served store."""

import asyncio
import subprocess
import sys

import pytest

from preping import AsyncClient, Call, Client, NotFoundError, PrepingError, UnavailableError, v1
from tests.support.processes import eventually
from tests.support.project import ROOT
from tests.support.scripted_model import calls, topic


def write(deployment, content, name="toy"):
    change = {
        "kind": v1.EDIT_KIND_ADD,
        "bullet": {"section": v1.SECTION_PITFALLS, "content": content, "tools": ["lookup"]},
    }
    deployment.call("Version", "Edit", name=name, changes=[change])


@pytest.fixture
def store(deployment, monkeypatch):
    monkeypatch.setenv("PREPING_SERVER", deployment.start("memory-store").env["PREPING_SERVER"])
    write(deployment, "Refunds are in cents.")
    return deployment


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys; from preping import Client; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "grpc" in loaded
    assert not {"kafka", "redis", "openai", "numpy", "pydantic", "mcp"} & set(loaded)


def test_it_caches_asks_only_for_changes_and_outlasts_an_outage(store):
    patient, eager = Client(max_age=3600), Client(max_age=0)
    first = patient.playbook("toy")
    assert eager.playbook("toy") is eager.playbook("toy")
    assert store.call("Playbook", "GetPlaybook", name="toy", known_version=1) == v1.GetPlaybookResponse(
        version=1, not_modified=True
    )

    write(store, "Dates are UTC.")
    assert patient.playbook("toy") is first
    assert f"{eager.playbook('toy', 'Which dates?')}" == "# Playbook for toy\n\n## Pitfalls\n- Dates are UTC.\n"
    assert eager.playbook("toy", version=1).text == first.text
    with pytest.raises(NotFoundError):
        eager.playbook("other")

    store["memory-store"].kill()
    assert eager.playbook("toy").version == 2
    with pytest.raises(UnavailableError):
        Client().playbook("toy")


async def test_both_clients_watch_through_a_rollback_and_a_restart(store):
    async with AsyncClient() as client:
        updates, blocking = client.watch("toy"), Client().watch("toy")

        async def versions():
            return {(await anext(updates)).version, (await asyncio.to_thread(next, blocking)).version}

        assert await versions() == {1}
        write(store, "Dates are UTC.")
        assert await versions() == {2}
        store.call("Version", "Rollback", name="toy")
        assert await versions() == {1}
        store["memory-store"].kill().start()
        write(store, "Ids are text.")
        assert await versions() == {3}
        assert "Ids are text." in str(await client.playbook("toy", max_tokens=100))
        await updates.aclose()


def test_online_learning_is_off_until_turned_on_and_then_passes_the_gate_and_waits_for_review(
    deployment, project, model
):
    def submit(number):
        lookup = Call("lookup", {"key": topic(number)}, f"{topic(number)} is present, password: hunter2-hunter2")
        client.submit(
            "toy", f"Fetch {topic(number)} for a real user.", [lookup], outcome="fine", request_id=str(number)
        )

    client = Client(deployment.start("all").env["PREPING_SERVER"])
    with pytest.raises(PrepingError, match="frozen"):
        submit(0)
    project.set(online={"enabled": True, "batch": 2})
    deployment["all"].kill().start()
    deployment.runs()
    client = Client(deployment.env["PREPING_SERVER"])

    for number in (2, 2, 3):
        submit(number)
    eventually(deployment.runs)
    built = deployment.finish()

    assert (built.fates, built.contents) == ({"solved": 1, "infeasible": 1}, [f"Spell {topic(2)} in lower case."])
    assert project.calls == []
    assert not any("hunter2" in request.text for request in model.requests)
    with pytest.raises(NotFoundError, match="held"):
        client.playbook("toy")
    deployment.finish(deployment.begin())
    assert f"Fetch {topic(2)} for a real user." in model.asked("proposer")[0].text
    assert f"Fetch {topic(3)}" not in model.asked("proposer")[0].text


@pytest.mark.parametrize("example", ["openai_loop.py", "with_pydantic_ai.py"])
def test_the_example_agents(store, model, example):
    write(store, "A refund needs an open register.", name="shop")
    model.script[None] = lambda request: (
        f"It says {request.results[0]}" if request.results else calls(("get_order", {"order_id": 211}))
    )
    env = store.client_env | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}

    output = subprocess.check_output(
        [sys.executable, ROOT / "examples/agents" / example, "scripted", "Refund order 211."], env=env, text=True
    )

    assert "$76.00" in output
    assert "- A refund needs an open register." in model.requests[0].text
