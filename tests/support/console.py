"""A real `preping serve all --http`, and its store as an admin sees it."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager

import grpc
import psutil

from preping import v1
from tests.support.processes import eventually
from tests.support.project import PREPING


class Served:
    def __init__(self, serving, channel, pid):
        self.url, self.address = f"http://{serving['http']}", serving["address"]
        self.admin = serving["console"].partition("token=")[2]
        self._channel, self._pid = channel, pid

    def processor_seconds(self):
        return sum(psutil.Process(self._pid).cpu_times()[:2])

    def call(self, service, method, **fields):
        stub, request = getattr(v1, f"{service}ServiceStub")(self._channel), getattr(v1, f"{method}Request")(**fields)
        return getattr(stub, method)(request, metadata=[("authorization", f"Bearer {self.admin}")])

    def token(self, role, *environments):
        """Its name, and its secret."""
        name, grant = f"{role}-{secrets.token_hex(4)}", {"role": f"ROLE_{role.upper()}", "environments": environments}
        return name, self.call("Access", "CreateToken", token_name=name, grant=grant).secret

    def add(self, name, *contents, tools=(), kind=v1.EDIT_KIND_ADD):
        bullets = (v1.Bullet(content=each, section=v1.SECTION_PITFALLS, tools=tools) for each in contents)
        changes = [v1.Change(kind=kind, bullet=bullet) for bullet in bullets]
        return self.call("Version", "Edit", name=name, changes=changes).playbook

    def live(self, name):
        """The words that agents get."""
        return [bullet.content for bullet in self.call("Playbook", "GetPlaybook", name=name).playbook.bullets]

    def run(self, reference):
        return self.call("Run", "GetRun", run=reference).progress.run

    def build(self, name, **options):
        run = self.call("Run", "StartRun", name=name, **options).run
        eventually(lambda: self.run(run.id).state != v1.RUN_STATE_RUNNING)
        return self.run(run.id)


@contextmanager
def served(home, *configs):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PREPING_", "OPENAI_"))}
    command = [*PREPING, "serve", "all", "--json", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command += [f"--config={config}" for config in configs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env | {"PREPING_HOME": str(home)}) as process:
        try:
            serving = json.loads(process.stdout.readline())
            with grpc.insecure_channel(serving["address"], [("grpc.max_receive_message_length", -1)]) as channel:
                yield Served(serving, channel, process.pid)
        finally:
            process.kill()
