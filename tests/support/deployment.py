"""The five services as separate processes, on a real broker and a real Redis."""

import json
import os
import secrets
import urllib.request
from contextlib import ExitStack
from functools import cached_property

import grpc
from prometheus_client.parser import text_string_to_metric_families

from preping import v1
from tests.support import daemons, kafka
from tests.support.processes import eventually, free_port
from tests.support.project import PREPING, Built

SERVICES = ("memory-store", "proposer", "solver", "validator", "curator")


class Deployment(ExitStack):
    def __init__(self, project, *configs, **env):
        super().__init__()
        self.project, self.configs, self.env = project, configs or [project.file], env
        self.replicas = {}

    def with_backends(self, broker=None):
        """A test that harms its broker, or sets it up another way, brings its own."""
        self.redis = self.enter_context(daemons.redis(self.project.folder))
        shared = None if broker else kafka.shared_address()
        self.broker = None if shared else self.enter_context(broker or kafka.Broker(self.project.folder / "kafka"))
        self.env = {
            "PREPING_REDIS": self.redis.address,
            "PREPING_KAFKA": shared or self.broker.address,
            "PREPING_KAFKA_PREFIX": f"test-{secrets.token_hex(4)}.",
            "PREPING_KAFKA_PARTITIONS": "4",
        } | self.env
        return self

    def start(self, *services, flags=()):
        """A name that is given twice gets two replicas."""
        ports = [(service, free_port()) for service in services or SERVICES]
        for variable, service in (("PREPING_SERVER", "memory-store"), ("PREPING_SOLVER", "solver")):
            if own := [f"127.0.0.1:{port}" for name, port in ports if name in (service, "all")]:
                self.env.setdefault(variable, own[0] if len(own) == 1 else f"ipv4:{','.join(own)}")
        for daemon in [self._launch(service, port, flags) for service, port in ports]:
            daemon.ready()
        return self

    def __getitem__(self, service):
        return self.replicas[service][0]

    @cached_property
    def channel(self):
        options = [("grpc.max_reconnect_backoff_ms", 200), ("grpc.lb_policy_name", "round_robin")]
        return self.enter_context(grpc.insecure_channel(self.env["PREPING_SERVER"], options))

    @property
    def client_env(self):
        return os.environ | {"PREPING_SERVER": self.env["PREPING_SERVER"]}

    def call(self, service, method, **fields):
        rpc = getattr(getattr(v1, f"{service}ServiceStub")(self.channel), method)
        return rpc(getattr(v1, f"{method}Request")(**fields), timeout=60, wait_for_ready=True)

    def runs(self, name=""):
        return self.call("Run", "ListRuns", name=name).runs

    def begin(self, name="toy", **fields):
        return self.call("Run", "StartRun", name=name, **fields).run.id

    def finish(self, run="toy", seconds=150):
        def ended():
            progress = self.call("Run", "GetRun", run=run).progress
            return progress.run.state != v1.RUN_STATE_RUNNING and progress

        progress = eventually(ended, seconds, pause=0.2)
        run = progress.run
        assert run.state == v1.RUN_STATE_COMPLETED, run.reason
        bullets = self.call("Playbook", "GetPlaybook", name=run.name, version=run.version).playbook.bullets
        return Built(run, [outcome for each in progress.iterations for outcome in each.outcomes], list(bullets))

    def metric(self, service, name, **labels):
        """The sum of the samples that have these labels."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self[service].metrics_port}/metrics") as response:
            samples = [
                each for family in text_string_to_metric_families(response.read().decode()) for each in family.samples
            ]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def logs(self, service):
        return [json.loads(line) for line in self[service].log.read_text().splitlines()]

    def has_logged(self, service, event):
        return any(line["event"] == event for line in self.logs(service))

    def _launch(self, service, port, more_flags=()):
        own, metrics_port = self.replicas.setdefault(service, []), free_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--metrics-port", metrics_port, *more_flags]
        flags += [part for config in self.configs for part in ("--config", config)]
        log = self.project.folder / f"{service}-{len(own)}.log"
        own.append(daemon := daemons.Service([*PREPING, "serve", service, *flags], port, log, self.env).launch())
        daemon.metrics_port = metrics_port
        self.callback(_print_trouble, log)
        self.callback(daemon.kill)
        return daemon


def _print_trouble(log):
    """Pytest shows it for a failed test, where a service that crashed would otherwise look like a slow one."""
    trouble = [line[:400] for line in log.read_text().splitlines() if '"level": "info"' not in line]
    if trouble:
        print(log.name, *trouble[-15:], sep="\n")
