"""The chart on a real node. `make test-cluster` runs this inside the cluster's network.

The tests share one installation: the first leaves it upgraded, and the second installs it if the first was skipped.
"""

import base64
import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import grpc
import httpx2
import pytest

from preping import v1
from tests.support.people import Visitor
from tests.support.processes import eventually
from tests.support.project import ROOT
from tests.support.scripted_model import topic

IMAGE, STAND_INS, NAME = "localhost/preping:test", "localhost/stand-ins:test", "com.example_toy"
RELEASE = os.environ.get("PREPING_TEST_RELEASE")
TOY = {
    "environment": {"mcp": {"url": "http://toy:8000/mcp", "headers": {"Authorization": "Bearer ${TOY_TOKEN}"}}},
    "practice": {"iterations": 1, "tasks": 2, "survey": False},
    "playbook": {"recipes": False, "trial": False},
}
VALUES = {
    "image": {"repository": "localhost/preping", "tag": "test"},
    "model": {"name": "scripted", "base_url": "http://model:8000/v1", "api_key": "a-model-key"},
    "toolSecret": "tools",
    "environments": {"toy": TOY},
    "drainSeconds": 5,
    "services": {"memory-store": {"replicas": 1}, "solver": {"replicas": 1}},
    "kafka": {"image": STAND_INS, "partitions": 4},
    "redis": {"image": STAND_INS},
    "triggers": {
        "webhook": {"enabled": True},
        "daily": {"max_tokens": 10_000_000},
        "rules": [
            {
                "names": ["com.example/*"],
                "urls": ["http://toy:8000/"],
                "headers": {"Authorization": "Bearer ${TOY_TOKEN}"},
                "practice": {"iterations": 3, "tasks": 4, "survey": False},
                "playbook": {"recipes": False},
            }
        ],
    },
}
WORKERS = "app.kubernetes.io/component in (proposer, solver, validator, curator)"
STALLED_SECONDS = 40
AGENT = f"import preping; print(preping.Client().playbook('{NAME}'))"


def run(program, *arguments, given=None):
    done = subprocess.run(
        [program, "-n", "preping", *map(str, arguments)],
        input=given and json.dumps(given),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def get(kind, name):
    return json.loads(run("kubectl", "get", kind, name, "-o", "json"))


def containers():
    """The ids of the five services, Kafka and Redis, once no others are left. A restart gives a new id."""
    ours = "app.kubernetes.io/instance=preping,app.kubernetes.io/component!=test"

    def settled():
        pods = json.loads(run("kubectl", "get", "pods", "-l", ours, "-o", "json"))["items"]
        return len(pods) == 7 and {each["status"]["containerStatuses"][0]["containerID"] for each in pods}

    return eventually(settled, pause=0.5)


def create(kind, name, spec):
    run(
        "kubectl",
        "create",
        "-f",
        "-",
        given={"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, "spec": spec},
    )


def pod(name, *command, image=STAND_INS, env=()):
    security = {
        "allowPrivilegeEscalation": False,
        "runAsNonRoot": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": name, "image": image, "command": command, "env": env, "securityContext": security}
    create("Pod", name, {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0})


@pytest.fixture(scope="module", autouse=True)
def namespace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    subprocess.run(["ip", "route", "add", "10.96.0.0/24", "dev", "cni0"], check=True)  # To reach Services from here.
    run("kubectl", "create", "namespace", "preping")
    run("kubectl", "label", "namespace", "preping", "pod-security.kubernetes.io/enforce=restricted")
    run("kubectl", "create", "secret", "generic", "tools", "--from-literal=TOY_TOKEN=a-tool-token")
    run("kubectl", "wait", "--for=create", "serviceaccount/default")
    for name in ("first", "second"):
        (folder / name).mkdir()
        (folder / name).chmod(0o777)
        create(
            "PersistentVolume",
            name,
            {
                "capacity": {"storage": "8Gi"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": str(folder / name)},
            },
        )
    pod("model", "python3", "/opt/scripted_model.py", "0.0.0.0", "8000", "0.7")
    pod("toy", "python3", "/opt/toy_server.py", "--host", "0.0.0.0", "--port", "8000", "--token", "a-tool-token")
    for name in ("model", "toy"):
        create("Service", name, {"selector": {"app": name}, "ports": [{"port": 8000}]})


@pytest.fixture(autouse=True)
def logs():
    """Pytest shows them for a test that failed."""
    yield
    print(run("kubectl", "get", "pods"))
    print(
        run("kubectl", "logs", "-l", "app.kubernetes.io/instance=preping", "--prefix", "--ignore-errors", "--tail=15")
    )


def helm(*flags, source=ROOT, given=None):
    chart, values = Path(source) / "deploy/helm/preping", ["-f", "-"] if given else []
    return run("helm", "upgrade", "--install", "preping", chart, "--wait", "--timeout=4m", *values, *flags, given=given)


def tokens():
    return {role: base64.b64decode(token).decode() for role, token in get("secret", "preping-tokens")["data"].items()}


def address(service):
    return get("service", f"preping-{service}")["spec"]["clusterIP"]


class Store:
    """A client, with the tokens as they were when it was made."""

    def __init__(self):
        self.tokens, self.host = tokens(), address("memory-store")

    def call(self, service, method, role="operator", **fields):
        with grpc.insecure_channel(f"{self.host}:7070") as channel:
            rpc = getattr(getattr(v1, f"{service}ServiceStub")(channel), method)
            metadata = [("authorization", f"Bearer {self.tokens[role]}")]
            return rpc(getattr(v1, f"{method}Request")(**fields), metadata=metadata, wait_for_ready=True, timeout=30)

    def latest(self, name):
        with suppress(grpc.RpcError):  # Until the store knows the name.
            return next(iter(self.call("Run", "ListRuns", name=name).runs), v1.Run())
        return v1.Run()

    def finish(self, name):
        eventually(lambda: self.latest(name).state not in (v1.RUN_STATE_UNSPECIFIED, v1.RUN_STATE_RUNNING), 180, 0.5)
        ended = self.latest(name)
        assert ended.state == v1.RUN_STATE_COMPLETED, ended.reason
        return ended

    def build(self, name):
        self.call("Run", "StartRun", name=name)
        return self.finish(name)

    def build_on_the_release(self, name):
        """Its consumers can hang for good as they join their groups, and then only new pods move a run on."""

        def has_ended():
            if (latest := self.latest(name)).state != v1.RUN_STATE_RUNNING:
                return True
            if time.time() - max(latest.update_time.seconds, restarts[-1]) > STALLED_SECONDS:
                print(run("kubectl", "delete", "pods", "-l", WORKERS))
                restarts.append(time.time())
            return False

        restarts = [0]
        self.call("Run", "StartRun", name=name)
        eventually(has_ended, 300, 0.5)
        return self.finish(name)

    def lessons(self, name, role="agent"):
        return {each.content for each in self.call("Playbook", "GetPlaybook", role, name=name).playbook.bullets}

    def history(self, name):
        listing = self.call("Version", "ListVersions", name=name)
        versions = [self.call("Version", "GetVersion", name=name, version=each.version) for each in listing.versions]
        return (
            listing,
            versions,
            [
                self.call("Run", "GetRun", run=each.id).progress.iterations
                for each in self.call("Run", "ListRuns", name=name).runs
            ],
        )

    def page(self, path):
        """As an operator sees it through a forwarded port. The console refuses the Service's address as a Host."""
        with Visitor(f"{self.host}:8080", headers={"Host": "localhost:8080"}, follow_redirects=True) as visitor:
            assert visitor.get(path).url.path == "/sign-in"
            visitor.sign_in(self.tokens["operator"])
            return visitor.get(path).raise_for_status().text


def spellings(tasks):
    return {f"Spell {topic(number)} in lower case." for number in range(tasks) if number % 4 != 3}


def fetched_by_an_agent(name):
    token = {"name": "PREPING_TOKEN", "valueFrom": {"secretKeyRef": {"name": "preping-tokens", "key": "agent"}}}
    server = {"name": "PREPING_SERVER", "value": "preping-memory-store:7070"}
    pod(name, "python", "-c", AGENT, image=IMAGE, env=[token, server])
    eventually(lambda: get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"), pause=0.5)
    return run("kubectl", "logs", name)


@pytest.mark.skipif(not RELEASE, reason="This clone lacks the release's commit. Run: git fetch --unshallow")
def test_an_upgrade_from_the_release_keeps_the_playbook_its_history_and_the_tokens():
    helm("--set", "image.tag=release", source=RELEASE, given=VALUES)
    store = Store()
    assert [store.build_on_the_release("toy").version for _ in range(2)] == [1, 2]
    lessons, history = store.lessons("toy"), store.history("toy")
    assert lessons >= spellings(2)
    with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):  # So it is the release's code that runs.
        store.call("Access", "Identify")

    helm("--reuse-values", "--set", "image.tag=test")
    containers()

    assert tokens() == store.tokens
    assert store.history("toy") == history
    for role in ("agent", "feedback", "operator", "service"):
        assert store.lessons("toy", role) == lessons
    with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
        store.call("Run", "StartRun", "agent", name="toy")
    assert topic(0) in store.page("/playbooks/toy")
    assert store.build("toy").version == 3
    assert store.lessons("toy") > lessons


def test_an_event_leads_to_a_playbook_that_outlasts_lost_pods_and_a_change_of_values():
    assert "The console is at http://localhost:8080" in helm(given=VALUES)
    run("helm", "test", "preping")
    store, before = Store(), containers()

    assert "preping show shop" in helm("--set", "demo.enabled=true", given=VALUES)  # That adds an environment.
    store.finish("shop")  # It holds the whole daily budget, so the event would wait for it.
    assert containers() == before

    event = {
        "specversion": "1.0",
        "id": "1",
        "source": "test",
        "type": "server.added",
        "data": {"name": "com.example/toy", "url": "http://toy:8000/mcp"},
    }
    headers = {"Authorization": f"Bearer {store.tokens['webhook']}", "Content-Type": "application/cloudevents+json"}
    answer = httpx2.post(f"http://{address('proposer')}:7080/events", content=json.dumps(event), headers=headers)
    assert answer.json() == {"result": "accepted"}
    eventually(lambda: store.latest(NAME).iteration >= 2, 180, pause=0.2)
    run("kubectl", "delete", "pods", "-l", "app.kubernetes.io/component=solver", "--now", "--wait=false")
    assert store.latest(NAME).state == v1.RUN_STATE_RUNNING
    assert dict(store.finish(NAME).totals.fates) == {"solved": 9, "infeasible": 3}
    playbook = fetched_by_an_agent("agent")
    assert all(lesson in playbook for lesson in spellings(12))
    as_agent = {"Authorization": f"Bearer {store.tokens['agent']}"}
    assert (
        httpx2.get(f"http://{store.host}:8080/v1/playbooks/{NAME}", headers=as_agent).text.strip() == playbook.strip()
    )
    assert topic(0) in store.page(f"/playbooks/{NAME}")

    run("kubectl", "delete", "pod", "preping-redis-0")
    run("kubectl", "rollout", "status", "statefulset/preping-redis")
    before = containers()
    helm("--reuse-values", "--set", "model.timeout=100")
    assert len(containers() - before) == 5
    assert tokens() == store.tokens
    assert fetched_by_an_agent("later-agent") == playbook
