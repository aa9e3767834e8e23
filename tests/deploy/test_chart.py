"""What the chart renders. tests/cluster installs it."""

import json
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from preping.config.catalog import Catalog
from preping.config.process import from_environment
from tests.support.programs import program
from tests.support.project import ROOT

RULES = {"rules": [{"names": ["a/*"], "urls": ["https://a.test/"]}], "daily": {"max_tokens": 20_000_000}}
INGRESS = {"enabled": True, "host": "preping.test"}
OIDC = {
    "issuer": "https://login.test",
    "clientId": "123",
    "groups": {'billing: "team"': {"role": "reviewer", "environments": ["billing-*"]}},
}


def render(chart=ROOT / "deploy/helm/preping", **values):
    command = [program("helm"), "template", "preping", chart, "-f", "-"]
    done = subprocess.run(command, input=json.dumps({"model": {"name": "m"}} | values), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    found = filter(None, YAML(typ="safe").load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"].removeprefix("preping-")): each for each in found}


def holders(objects, text):
    return {name for (kind, name), each in objects.items() if kind == "Deployment" and text in json.dumps(each)}


def store_variables(objects):
    (container,) = objects["Deployment", "memory-store"]["spec"]["template"]["spec"]["containers"]
    return {each["name"]: each.get("value") or each.get("valueFrom") for each in container["env"]}


def test_each_secret_reaches_only_the_pods_that_need_it():
    objects = render(model={"name": "m", "api_key": "a-key"}, toolSecret="tool-secret")

    assert holders(objects, "tool-secret") == {"solver"}
    assert holders(objects, '"preping-model"') == {"proposer", "solver", "validator", "curator"}
    assert holders(objects, "PREPING_REDIS") == {"memory-store"}
    assert "a-key" not in json.dumps(list(objects.values()))


def test_the_rendered_configuration_loads(tmp_path):
    own = {"environment": {"mcp": {"url": "http://a.test"}}, "model": {"context": 1_000_000}}
    objects = render(
        environments={"preping": own}, demo={"enabled": True}, triggers=RULES | {"webhook": {"enabled": True}}
    )
    for name, text in objects["ConfigMap", "config"]["data"].items():
        (tmp_path / name).write_text(text)

    catalog = Catalog.read([tmp_path])

    assert [(each.name, each.model.name, each.model.context) for each in catalog] == [
        ("preping", "m", 10**6),
        ("shop", "m", 128_000),
    ]
    assert catalog.rules.triggers.daily.max_tokens == 20_000_000


@pytest.mark.parametrize("release", sorted(ROOT.glob("tests/fixtures/release-*")), ids=lambda path: path.name)
def test_a_value_that_a_release_lacked_has_its_default_under_reuse_values(release, tmp_path):
    """`helm upgrade --reuse-values` puts the installed chart's values in place of this one's."""
    known, yaml = set((release / "surface.txt").read_text().splitlines()), YAML(typ="safe")

    def released(values, path=""):
        kept = {key: value for key, value in values.items() if f"[chart] {path}{key}" in known}
        return {key: released(own, f"{path}{key}.") if isinstance(own, dict) else own for key, own in kept.items()}

    chart = shutil.copytree(ROOT / "deploy/helm/preping", tmp_path / "preping")
    yaml.dump(released(yaml.load(chart / "values.yaml")), chart / "values.yaml")
    own = {"tokens": {"existingSecret": "mine"}, "monitoring": {"prometheusRule": True}}

    assert "console" not in yaml.load(chart / "values.yaml")
    assert render(chart, **own) == render(**own)


def test_environments_change_no_pod_and_the_model_and_triggers_roll_them():
    def deployments(**values):
        return [each for (kind, _), each in render(**values).items() if kind == "Deployment"]

    before = deployments()

    assert deployments(environments={"a": {"environment": {}}}, demo={"enabled": True}) == before
    assert "subPath" not in json.dumps(before)  # Kubernetes never updates such a mount.
    for change in ({"model": {"name": "m", "timeout": 5}}, {"triggers": RULES}):
        assert all(old != new for old, new in zip(before, deployments(**change), strict=True))


@pytest.mark.parametrize(
    ("values", "url"),
    [
        ({}, None),
        ({"ingress": INGRESS}, "http://preping.test"),
        ({"ingress": INGRESS | {"tlsSecret": "public"}}, "https://preping.test"),
        ({"ingress": INGRESS | {"host": "*.preping.test"}}, None),
        ({"ingress": INGRESS, "console": {"url": "https://other.test:8443/"}}, "https://other.test:8443"),
    ],
)
def test_the_store_and_the_alerts_know_where_the_console_is(values, url):
    objects = render(monitoring={"prometheusRule": True}, **values)
    rules = objects["PrometheusRule", "alerts"]["spec"]["groups"][0]["rules"]
    page = (url or "http://localhost:8080") + "/playbooks/{{ $labels.environment }}"

    assert store_variables(objects).get("PREPING_CONSOLE_URL") == url
    assert [each["annotations"]["link"] for each in rules if "link" in each["annotations"]] == [f"{page}/review", page]


def test_the_store_alone_is_told_of_the_identity_provider_and_accepts_what_it_is_told(monkeypatch):
    oidc = OIDC | {"existingSecret": "sign-in", "groupsClaim": "roles", "scopes": ["openid", "roles"]}
    objects = render(ingress=INGRESS, console={"oidc": oidc})
    variables = store_variables(objects)

    assert holders(objects, "PREPING_OIDC") == {"memory-store"}
    assert variables.pop("PREPING_OIDC_CLIENT_SECRET") == {"secretKeyRef": {"name": "sign-in", "key": "client-secret"}}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    settings = from_environment()
    assert (settings.oidc_issuer, settings.oidc_client_id) == ("https://login.test", "123")
    assert (settings.oidc_groups_claim, settings.oidc_scopes) == ("roles", "openid roles")
    assert json.loads(settings.oidc_groups) == OIDC["groups"]


def test_external_servers_tls_and_monitoring():
    objects = render(
        kafka={
            "enabled": False,
            "external": {"servers": "k:9093", "caSecret": "kafka-ca", "credentialsSecret": "sasl"},
        },
        redis={"enabled": False, "external": {"url": "rediss://r", "caSecret": "redis-ca"}},
        tokens={"existingSecret": "mine"},
        tls={"existingSecret": "certificate"},
        monitoring={
            "serviceMonitor": True,
            "prometheusRule": True,
            "dashboard": True,
            "labels": {"a": "b"},
            "dollarsPerHour": 7,
        },
    )

    assert not {"StatefulSet", "Secret"} & {kind for kind, _ in objects}
    assert (len(holders(objects, "kafka-ca")), len(holders(objects, "certificate")), holders(objects, "redis-ca")) == (
        5,
        5,
        {"memory-store"},
    )
    assert objects["PrometheusRule", "alerts"]["spec"]["groups"][0]["rules"][-1]["expr"].endswith("> 7")
    assert objects["ServiceMonitor", "metrics"]["metadata"]["labels"]["a"] == "b"
    assert (
        json.loads(objects["ConfigMap", "dashboard"]["data"]["preping.json"])["panels"][0]["title"] == "Cost per task"
    )


def test_no_peers_means_no_one_and_not_everyone():
    policy = render(networkPolicy={"scrapers": []})["NetworkPolicy", "solver"]

    assert [rule["ports"] for rule in policy["spec"]["ingress"]] == [[{"port": 7072}]]


def test_the_store_serves_http_to_its_clients_unless_that_is_turned_off():
    clients = [{"podSelector": {"matchLabels": {"a": "b"}}}]
    objects = render(networkPolicy={"clients": clients})
    (container,) = objects["Deployment", "memory-store"]["spec"]["template"]["spec"]["containers"]
    rules = objects["NetworkPolicy", "memory-store"]["spec"]["ingress"]
    peers = {rule["ports"][0]["port"]: rule["from"] for rule in rules}

    assert (holders(objects, "--http"), container["args"][-2:]) == ({"memory-store"}, ["--http", "0.0.0.0:8080"])
    assert {"name": "http", "containerPort": 8080} in container["ports"]
    assert {"name": "http", "port": 8080, "appProtocol": "http"} in objects["Service", "memory-store"]["spec"]["ports"]
    assert peers[8080] == peers[7070]
    assert clients[0] in peers[8080]
    assert ("Ingress", "memory-store") not in objects
    without = render(http={"enabled": False})
    assert not any("8080" in json.dumps(without[kind, "memory-store"]) for kind in ("Service", "NetworkPolicy"))
    assert not holders(without, "--http")


def test_an_ingress_leads_to_the_http_port():
    settings = {"className": "nginx", "annotations": {"a/b": "true"}, "tlsSecret": "public"}
    objects = render(ingress=INGRESS | settings, tls={"existingSecret": "certificate"})
    ingress, service = objects["Ingress", "memory-store"], objects["Service", "memory-store"]
    backend = {"service": {"name": service["metadata"]["name"], "port": {"name": "http"}}}
    rules = [{"host": "preping.test", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]

    assert ingress["metadata"]["annotations"] == {"a/b": "true"}
    assert ingress["spec"] == {
        "ingressClassName": "nginx",
        "tls": [{"hosts": ["preping.test"], "secretName": "public"}],
        "rules": rules,
    }
    assert {"name": "http", "port": 8080, "appProtocol": "https"} in service["spec"]["ports"]
    assert render(ingress=INGRESS)["Ingress", "memory-store"]["spec"] == {"rules": rules}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"model": {}}, "Name a model"),
        ({"modle": {}}, "modle"),
        ({"kafka": {"external": {"servers": "k:9092"}}}, "kafka.enabled"),
        ({"redis": {"enabled": False}}, "redis.external.url"),
        ({"triggers": {"rules": RULES["rules"]}}, "cap on spending"),
        ({"model": {"name": "m", "roles": {"solver": {"api_key": "plain"}}}}, "readable in a ConfigMap"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"ingress": INGRESS | {"host": "https://preping.test"}}, "ingress.host"),
        ({"ingress": INGRESS, "http": {"enabled": False}}, "needs http.enabled"),
        ({"ingress": INGRESS, "networkPolicy": {"clients": []}}, "networkPolicy.clients"),
        ({"console": {"url": "https://preping.test/console"}}, "console.url"),
        ({"console": {"url": "https://preping.test"}, "http": {"enabled": False}}, "needs http.enabled"),
        ({"console": {"oidc": OIDC}}, "Set console.url"),
        ({"ingress": INGRESS, "console": {"oidc": OIDC | {"issuer": "http://login.test"}}}, "issuer"),
        ({"console": {"oidc": OIDC | {"issuer": ""}}}, "only with console.oidc.issuer"),
        ({"console": {"oidc": OIDC | {"clientId": ""}}}, "needs console.oidc.clientId"),
        ({"console": {"oidc": OIDC | {"groups": {}}}}, "Nobody could sign in"),
        ({"console": {"oidc": OIDC | {"groups": {"a": {"role": "service"}}}}}, "role"),
        ({"console": {"oidc": OIDC | {"clientSecret": "plain"}}}, "clientSecret"),
    ],
)
def test_wrong_values_fail_at_render(values, expected):
    with pytest.raises(ValueError, match=expected):
        render(**values)


@pytest.mark.parametrize(
    ("limit", "size"),
    [("2Gi", 2**31), ("1.5Gi", 3 * 2**29), ("500M", 5e8), ("4e9", 4e9), (2**33, 2**33), (None, 0)],
)
def test_redis_refuses_writes_below_its_memory_limit_and_evicts_nothing(limit, size):
    redis = render(redis={"resources": {"limits": {"memory": limit}}})["StatefulSet", "redis"]
    command = redis["spec"]["template"]["spec"]["containers"][0]["command"]

    assert command[-4:] == ["--maxmemory", str(int(size * 0.75)), "--maxmemory-policy", "noeviction"]
