"""Every RPC called directly. test_access.py has who may call it."""

import json
import subprocess

import grpc
import pytest
from google.protobuf import descriptor_pool
from grpc_health.v1 import health_pb2, health_pb2_grpc

from preping import AccessError, AuthenticationError, Client, UnavailableError, v1
from preping_memory_store.service import MemoryStore
from tests.support.programs import program
from tests.support.project import ROOT
from tests.support.scripted_model import topic

APIS = (*MemoryStore.apis, "ProposerService", "SolverService", "ValidatorService", "CuratorService")
TOKENS = {f"PREPING_{role.upper()}_TOKEN": f"{role}-token" for role in ("agent", "feedback", "operator", "service")}


def status_of(call):
    try:
        call()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_the_four_workers_answer_direct_calls_and_store_nothing(deployment, model):
    call = deployment.start("all").call

    (task,) = call("Proposer", "Propose", name="toy", count=1).proposal.tasks
    task.id = "mine"
    trajectory = call("Solver", "Solve", name="toy", task=task).trajectory
    judged = call("Validator", "Validate", name="toy", task=task, trajectory=trajectory)
    curated = call(
        "Curator", "Curate", name="toy", episodes=[v1.Episode(task=task, trajectory=trajectory, verdict=judged.verdict)]
    )

    assert judged.admitted
    assert [bullet.content for bullet in curated.playbook.bullets] == [f"Spell {topic(0)} in lower case."]
    assert call("Solver", "Replay", name="toy", steps=trajectory.steps).steps == trajectory.steps
    assert len(call("Solver", "ListTools", name="toy").toolset.tools) == 3
    assert not deployment.runs()
    assert status_of(lambda: call("Solver", "ListTools", name="other")) == "NOT_FOUND"
    assert status_of(lambda: call("Proposer", "Propose", name="toy", count=0)) == "INVALID_ARGUMENT"
    model.before = lambda _: model.closed.wait() and None
    slow = v1.ProposerServiceStub(deployment.channel).Propose
    assert status_of(lambda: slow(v1.ProposeRequest(name="toy", count=1), timeout=0.3)) == "DEADLINE_EXCEEDED"


def test_no_empty_request_is_an_internal_error_and_the_health_check_needs_no_token(deployment):
    deployment.env |= TOKENS
    channel = deployment.start("all").channel
    methods = [
        method for api in APIS for method in descriptor_pool.Default().FindServiceByName(f"preping.v1.{api}").methods
    ]

    def statuses(token):
        def call(method):
            rpc = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
            return list(rpc(b"", metadata=[("authorization", f"Bearer {token}")], timeout=30))

        return {method.name: status_of(lambda method=method: call(method)) for method in methods}

    assert set(statuses("service-token").values()) <= {"OK", "NOT_FOUND", "INVALID_ARGUMENT"}
    assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1


def test_listening_beyond_loopback_takes_tokens_or_a_flag(project):
    assert "--insecure" in project.error("serve", "all", "--listen", "0.0.0.0:0")


def test_tls_and_tokens_from_the_command_line_and_the_client(deployment, project, certificates):
    ca, cert, key = map(str, certificates)
    deployment.env |= TOKENS | {"PREPING_TLS_CERT": cert, "PREPING_TLS_KEY": key}
    env = deployment.start("all").client_env | {"PREPING_TLS_CA": ca}
    server = env["PREPING_SERVER"]

    assert "operator" in project.error("build", env=env | {"PREPING_TOKEN": "agent-token"})
    project.cli("build", env=env | {"PREPING_TOKEN": "operator-token"})

    assert len(Client(server, "agent-token", ca=ca).playbook("toy").bullets) == 6
    with pytest.raises(AuthenticationError):
        Client(server, ca=ca).playbook("toy")
    with pytest.raises(AccessError):
        Client(server, "agent-token", ca=ca).submit("toy", "A task.", [])
    with pytest.raises(UnavailableError):
        Client(server, "agent-token").playbook("toy")


async def test_grpcurl_fetches_a_playbook_as_the_docs_show(deployment, project):
    program("grpcurl")
    await project.set(name="shop").size(1, 1).build()
    deployment.env |= TOKENS
    command = next(
        block for block in (ROOT / "docs/agents.md").read_text().split("```") if block.startswith("sh\ngrpcurl")
    )
    env = deployment.start("all").client_env | {"PREPING_TOKEN": "agent-token"}

    reply = subprocess.check_output(command.removeprefix("sh"), shell=True, env=env)  # noqa: ASYNC221

    assert f"- Spell {topic(0)} in lower case." in json.loads(reply)["text"]
