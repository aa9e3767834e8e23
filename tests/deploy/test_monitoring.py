"""The dashboard and the alerts, against a real Prometheus."""

import json
import math
import subprocess

import httpx2
import pytest

from preping import v1
from preping.diagnostics import Diagnostics
from tests.support.daemons import Daemon
from tests.support.processes import eventually, free_port
from tests.support.programs import program
from tests.support.project import ROOT
from tests.support.studied import REPLACES, script_study, set_mode


def test_every_panel_has_data_and_the_first_two_equal_the_runs_record(deployment, project, tmp_path):
    project.set(model={"price": {"input": 1, "cached_input": 0.1, "output": 2}})
    system, port = deployment.with_backends().start("all", "memory-store"), free_port()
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
        figures = Diagnostics.of(system.finish(system.begin()).run)
        eventually(lambda: values("sum(preping_runs_total)") == [2])
        system.finish(system.begin(verify=True))
        panels = json.loads((ROOT / "deploy/helm/preping/files/dashboard.json").read_text())["panels"]
        for expression in (target["expr"] for panel in panels for target in panel["targets"]):
            assert eventually(lambda expression=expression: values(expression), seconds=20), expression
        cost, admission = (values(panel["targets"][0]["expr"]) for panel in panels[:2])

    assert (cost, admission) == ([pytest.approx(figures.cost_per_task)], [0.75])
    assert figures.admission_rate == 0.75


def test_a_held_version_and_a_failing_check_show_until_they_are_dealt_with(deployment, project, model):
    script_study(project, model, REPLACES).set(review="always")
    system = deployment.start("all")

    def metrics():
        held = system.metric("all", "preping_versions_held", environment="toy")
        return held, system.metric("all", "preping_rules_failing", environment="toy", state="outdated")

    def verify():
        run = system.begin(verify=True)
        eventually(lambda: system.call("Run", "GetRun", run=run).progress.run.state == v1.RUN_STATE_COMPLETED)

    system.finish(system.begin())
    assert metrics() == (1, 0)
    system.call("Version", "Promote", name="toy")
    assert metrics() == (0, 0)
    set_mode(project, "merging")
    verify()
    assert metrics() == (0, 1)
    set_mode(project, "")
    verify()
    assert metrics() == (0, 0)


def test_the_alerts():
    subprocess.run([program("promtool"), "test", "rules", ROOT / "tests/deploy/alerts.yaml"], check=True)
