"""What a running server says about overlapping runs, lost leases and requests that it cannot read."""

import json
import re
import threading

import grpc
import httpx2
import pytest
from google.protobuf import descriptor_pool

from tests.services.test_api import APIS, status_of
from tests.support.deployment import Deployment
from tests.support.people import Visitor
from tests.support.processes import eventually, free_port, is_listening
from tests.support.project import Project
from tests.support.scripted_model import ScriptedModel

EVENT = {"specversion": "1.0", "id": "1", "source": "test", "type": "server.added", "data": {"name": "a", "url": "b"}}


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with ScriptedModel() as model:
        project, webhook, console = Project(tmp_path_factory.mktemp("running"), model), free_port(), free_port()
        project.size(1, 1).set(triggers={"webhook": {"listen": f"127.0.0.1:{webhook}", "token": "webhook-token"}})
        with Deployment(project, PREPING_HOME=str(project.home)) as system:
            system.start("all", flags=("--http", f"127.0.0.1:{console}"))
            eventually(lambda: is_listening(webhook) and is_listening(console))
            system.model, system.webhook, system.console = model, webhook, console
            yield system


def test_a_second_build_of_one_name_is_told_of_the_first_and_both_finish(system):
    def page(run):
        with Visitor(f"127.0.0.1:{system.console}") as visitor:
            visitor.sign_in(token)
            return visitor.get(f"/runs/{run}").raise_for_status().text

    grant = {"role": "ROLE_VIEWER", "environments": ["*"]}
    token = system.call("Access", "CreateToken", token_name="viewer-1", grant=grant).secret
    go = threading.Event()
    system.model.before = lambda _: go.wait(60) and None
    first = system.call("Run", "StartRun", name="toy")
    assert (first.notice, "already running" in page(first.run.id)) == ("", False)

    second = system.call("Run", "StartRun", name="toy")
    assert f"already running: {first.run.id}" in second.notice
    assert f"already running: {first.run.id}" in page(second.run.id)
    system.call("Run", "CancelRun", run=second.run.id)
    assert first.run.id in system.call("Run", "ResumeRun", run=second.run.id).notice
    with system.project.start("build", "--name", "toy", env=system.client_env) as third:
        eventually(lambda: len(system.runs()) == 3 or third.poll() is not None)
        go.set()
        assert first.run.id in third.communicate()[1]

    assert third.returncode == 0
    assert system.finish(first.run.id).bullets
    assert system.finish(second.run.id).bullets


def test_an_undecodable_request_is_an_invalid_argument_everywhere(system):
    apis = [*(f"preping.v1.{api}" for api in APIS), "grpc.health.v1.Health"]
    methods = [method for api in apis for method in descriptor_pool.Default().FindServiceByName(api).methods]
    paths = [f"/{method.containing_service.full_name}/{method.name}" for method in methods]

    def status(path):
        return status_of(lambda: list(system.channel.stream_stream(path)(iter([b"\x0a\x05a"]), timeout=30)))

    reflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    assert {path: found for path in (*paths, reflection) if (found := status(path)) != "INVALID_ARGUMENT"} == {}
    with pytest.raises(grpc.RpcError, match="not a valid protobuf message for RunService/GetRun"):
        system.channel.unary_unary("/preping.v1.RunService/GetRun")(b"\x0a\x01\xff")


def test_an_event_of_any_wrong_shape_gets_a_plain_error(system):
    def error(body, **headers):
        url, headers = f"http://127.0.0.1:{system.webhook}/events", headers | {"Authorization": "Bearer webhook-token"}
        response = httpx2.post(url, content=body if isinstance(body, bytes) else json.dumps(body), headers=headers)
        assert response.status_code == 400, body
        return response.json()["error"]

    wrong = [[], [EVENT], None, 7, True]
    bodies = [*wrong, "text", {}, b"", b"{", b"\xff", b"[" * 100_000]
    bodies += [EVENT | {key: value} for key in ("id", "source", "type", "specversion", "data") for value in wrong]
    bodies += [EVENT | {"time": time} for time in (*wrong, "soon", "0001-01-01T00:00:00+14:00")]
    servers = ["text", {"server": []}, {"name": 1}, {"name": "\ud800"}, {"name": "a", "remotes": [1]}]
    bodies += [EVENT | {"data": data} for data in servers] + [EVENT | {"data": None, "data_base64": 1}]
    binary = {f"ce-{key}": value for key, value in EVENT.items() if key != "data"}
    errors = {*map(error, bodies), *(error(body, **binary) for body in ([], b"{", b"\xff"))}

    python = r"attribute|<class|NoneType|instance|dictionary|codec|recursion|len\(|hashable|'(list|int|str)'"
    assert [each for each in errors if re.search(python, each) or not each.startswith("Not a usable event.")] == []
    assert "a JSON object" in error([])
    assert "missing or wrong: source" in error(EVENT | {"source": 1})
