"""The chart on a real node. `make test-cluster` runs this inside the cluster's network."""

import base64
import json
import subprocess
from contextlib import suppress

import grpc
import httpx2

from preping import v1
from tests.support.processes import eventually
from tests.support.project import ROOT
from tests.support.scripted_model import topic

STAND_INS, NAME = "localhost/stand-ins:test", "com.example_toy"
VALUES = {
    "image": {"repository": "localhost/preping", "tag": "test"},
    "model": {"name": "scripted", "base_url": "http://model:8000/v1", "api_key": "a-model-key"},
    "toolSecret": "tools",
    "demo": {"enabled": True},
    "drainSeconds": 5,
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
ADDED = {
    "environment": {"mcp": {"url": "http://toy:8000/mcp", "headers": {"Authorization": "Bearer ${TOY_TOKEN}"}}},
    "practice": {"iterations": 1, "tasks": 2, "survey": False},
    "playbook": {"recipes": False, "trial": False},
    "watch": {"first_build": True},
}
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
    """Each has a new id after a restart."""
    ids = "jsonpath={.items[*].status.containerStatuses[*].containerID}"
    found = run("kubectl", "get", "pods", "-l", "app.kubernetes.io/instance=preping", "-o", ids).split()
    assert len(found) >= 7
    return set(found)


def create(kind, name, spec):
    run(
        "kubectl",
        "create",
        "-f",
        "-",
        given={"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, "spec": spec},
    )


def pod(name, *command, env=()):
    security = {
        "allowPrivilegeEscalation": False,
        "runAsNonRoot": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": name, "image": STAND_INS, "command": command, "env": env, "securityContext": security}
    create("Pod", name, {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 0})


def prepare(folder):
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
    pod("model", "python", "/opt/scripted_model.py", "0.0.0.0", "8000", "0.7")
    pod("toy", "python", "/opt/toy_server.py", "--host", "0.0.0.0", "--port", "8000", "--token", "a-tool-token")
    for name in ("model", "toy"):
        create("Service", name, {"selector": {"app": name}, "ports": [{"port": 8000}]})


def helm(command, *flags):
    return run(
        "helm",
        command,
        "preping",
        ROOT / "deploy/helm/preping",
        "-f",
        "-",
        "--wait",
        "--timeout",
        "4m",
        *flags,
        given=VALUES,
    )


def fetched_by_an_agent(name):
    token = {"name": "PREPING_TOKEN", "valueFrom": {"secretKeyRef": {"name": "preping-tokens", "key": "agent"}}}
    pod(name, "python", "-c", AGENT, env=[token, {"name": "PREPING_SERVER", "value": "preping-memory-store:7070"}])
    eventually(lambda: get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"), pause=0.5)
    return run("kubectl", "logs", name)


def test_an_event_leads_to_a_playbook_that_outlasts_a_lost_pod_and_an_upgrade(tmp_path):
    prepare(tmp_path)
    notes = helm("install")
    assert "preping show shop" in notes
    assert "The console is at http://localhost:8080" in notes
    run("helm", "test", "preping")
    secret = get("secret", "preping-tokens")["data"]
    tokens = {role: f"Bearer {base64.b64decode(token).decode()}" for role, token in secret.items()}
    store, proposer = (get("service", f"preping-{name}")["spec"]["clusterIP"] for name in ("memory-store", "proposer"))
    runs = v1.RunServiceStub(grpc.insecure_channel(f"{store}:7070"))

    def latest(name):
        listing = runs.ListRuns(
            v1.ListRunsRequest(name=name),
            metadata=[("authorization", tokens["operator"])],
            wait_for_ready=True,
            timeout=30,
        )
        return next(iter(listing.runs), v1.Run())

    event = {
        "specversion": "1.0",
        "id": "1",
        "source": "test",
        "type": "server.added",
        "data": {"name": "com.example/toy", "url": "http://toy:8000/mcp"},
    }
    headers = {"Authorization": tokens["webhook"], "Content-Type": "application/cloudevents+json"}
    assert httpx2.post(f"http://{proposer}:7080/events", content=json.dumps(event), headers=headers).json() == {
        "result": "accepted"
    }

    eventually(lambda: latest(NAME).iteration == 2, 180)
    run("kubectl", "delete", "pods", "-l", "app.kubernetes.io/component=solver", "--now")
    assert latest(NAME).state == v1.RUN_STATE_RUNNING
    eventually(lambda: latest(NAME).state != v1.RUN_STATE_RUNNING, 180, pause=0.5)
    assert dict(latest(NAME).totals.fates) == {"solved": 9, "infeasible": 3}
    playbook = fetched_by_an_agent("agent")
    assert all(f"Spell {topic(number)} in lower case." in playbook for number in range(12) if number % 4 != 3)
    over_http = httpx2.get(f"http://{store}:8080/v1/playbooks/{NAME}", headers={"Authorization": tokens["agent"]})
    assert over_http.text.strip() == playbook.strip()
    eventually(lambda: latest("shop").state == v1.RUN_STATE_COMPLETED, 180, pause=0.5)

    console = httpx2.get(f"http://{store}:8080/", follow_redirects=True)
    assert (console.status_code, console.url.path) == (200, "/sign-in")
    assert 'name="token"' in console.text

    before = containers()
    helm("upgrade", "--set-json", f"environments.added={json.dumps(ADDED)}")

    def added_is_built():
        with suppress(grpc.RpcError):  # Until this replica knows it.
            return latest("added").state == v1.RUN_STATE_COMPLETED

    eventually(added_is_built, 120, pause=0.5)
    assert containers() == before

    helm("upgrade", "--set", "model.timeout=100")
    run("kubectl", "delete", "pod", "preping-redis-0")
    run("kubectl", "rollout", "status", "statefulset/preping-redis")
    assert get("deployment", "preping-solver")["metadata"]["generation"] == 2
    assert get("secret", "preping-tokens")["data"] == secret
    assert fetched_by_an_agent("later-agent") == playbook
