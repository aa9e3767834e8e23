"""The dashboard and the alerts, against a real Prometheus."""

import json
import math
import re
import subprocess
from functools import partial

import httpx2
import pytest
from redis import Redis

from preping import spending, v1
from preping.diagnostics import Diagnostics
from tests.support import scripted_model as scripted
from tests.support.daemons import Daemon
from tests.support.processes import eventually, free_port
from tests.support.programs import program
from tests.support.project import ROOT
from tests.support.scripted_model import call, is_judging
from tests.support.studied import CONTACTS, IGNORED, REPLACES, script_study, set_mode

FILES = ROOT / "deploy/helm/preping/files"


def test_every_panel_has_data_and_the_figures_equal_the_runs_record(deployment, project, model, tmp_path):
    def refute(request):
        if not is_judging(request):
            return scripted.refute(request, attack=call("list_contacts"))
        rulings = zip(request.tasks, ("stands", "refuted"), strict=True)
        return {"verdicts": [{"id": rule, "verdict": ruling, "reason": "It showed."} for rule, ruling in rulings]}

    script_study(project, model, REPLACES, IGNORED).size(1, 4)
    model.script["refuter"] = refute
    project.serve_module(CONTACTS.format(mode=str(project.folder / "mode")) + "def lookup(key): return f'Found {key}.'")
    project.set(model={"price": {"input": 1, "cached_input": 0.1, "output": 2}}, online={"leads": True})
    system, port = deployment.with_backends().start("all", "memory-store"), free_port()
    with Redis("127.0.0.1", system.redis.port) as redis:
        redis.config_set("maxmemory", "1gb")
    targets = [f"127.0.0.1:{system[name].metrics_port}" for name in ("all", "memory-store")]
    job = {"job_name": "preping", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))

    def values(expression):
        query = expression.replace("$environment", "toy").replace("$__rate_interval", "1m")
        response = httpx2.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
        series = response.json()["data"]["result"] if response.is_success else []
        return [value for each in series if math.isfinite(value := float(each["value"][1]))]

    with Daemon([program("prometheus"), f"--web.listen-address=127.0.0.1:{port}"], port, tmp_path / "prometheus.log"):
        eventually(lambda: values("up") == [1, 1])
        run = system.finish(system.begin()).run
        set_mode(project, "merging")
        system.finish(system.begin(verify=True))
        for number in range(1, 3):  # A rate takes two samples that differ.
            calls = [{"tool": "lookup", "version": 1, "calls": 4, "errors": 1}]
            system.call("Feedback", "ReportUse", name="toy", calls=calls, leads=[{"tool": "lookup", "count": 3}])
            eventually(lambda number=number: values("preping_proxy_calls_total") == [4 * number] * 2)
        shown = {}
        for panel in json.loads((FILES / "dashboard.json").read_text())["panels"]:
            for query in (target["expr"] for target in panel["targets"]):
                print(query)  # Pytest shows it if there is no data.
                shown.setdefault(panel["title"], []).extend(eventually(partial(values, query), seconds=20))

    figures, cost, tokens = Diagnostics.of(run), spending.cost(run.totals.usage), spending.tokens(run.totals.usage)
    expected = {
        "Cost per task": [pytest.approx(figures.cost_per_task)],
        "Admission rate": [0.75],
        "Checked": [1],
        "Refuted": [0.5],
        "Outdated": [1],
        "Cost per rule": pytest.approx([cost, cost / 2]),
        "Tokens per rule": [tokens, tokens / 2],
        "Failed calls through proxies, last hour": [pytest.approx(0.25, abs=0.02)],
        "Leads": [1],
    }
    assert {title: shown[title] for title in expected} == expected
    assert figures.admission_rate == 0.75
    # A wrong name would go unseen in an alert, or before `or vector(0)`.
    named = re.findall(r"preping_\w+", (FILES / "dashboard.json").read_text() + (FILES / "alerts.yaml").read_text())
    exported = re.findall(r"# TYPE (\w+)", httpx2.get(f"http://{targets[0]}/metrics").text)
    assert {name.removesuffix("_bucket") for name in named} <= set(exported)


def test_a_held_version_and_a_failing_check_show_until_they_are_dealt_with(deployment, project, model):
    script_study(project, model, REPLACES).set(review="always")
    system = deployment.start("all")

    def metrics():
        held = system.metric("all", "preping_versions_held", environment="toy")
        return held, system.metric("all", "preping_rules_failing", environment="toy", state="outdated")

    def checked():
        return system.metric("all", "preping_playbook_evidence", environment="toy", evidence="checked")

    def verify():
        run = system.begin(verify=True)
        eventually(lambda: system.call("Run", "GetRun", run=run).progress.run.state == v1.RUN_STATE_COMPLETED)

    system.finish(system.begin())
    assert (metrics(), checked()) == ((1, 0), 0)
    system.call("Version", "Promote", name="toy")
    assert (metrics(), checked()) == ((0, 0), 1)
    set_mode(project, "merging")
    verify()
    assert metrics() == (0, 1)
    set_mode(project, "")
    verify()
    assert metrics() == (0, 0)


def test_the_alerts():
    subprocess.run([program("promtool"), "test", "rules", ROOT / "tests/deploy/alerts.yaml"], check=True)
