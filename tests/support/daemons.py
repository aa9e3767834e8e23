"""Real servers on loopback, which a test can kill and start again."""

import os
import subprocess

from tests.support.processes import eventually, free_port, is_listening
from tests.support.programs import program


class Daemon:
    def __init__(self, command, port, log, env=None):
        self.command, self.port, self.log, self.env = list(map(str, command)), port, log, env or {}
        self.address, self.process = f"127.0.0.1:{port}", None

    def launch(self):
        with self.log.open("ab") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.log.parent}
            self.process = subprocess.Popen(self.command, env=os.environ | self.env, **options)
        return self

    def ready(self):
        eventually(lambda: self._is_up() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def _is_up(self):
        return is_listening(self.port)

    def start(self):
        return self.launch().ready()

    def kill(self):
        self.process.kill()
        self.process.wait()
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Service(Daemon):
    """It takes its port well before it answers there, so its log tells when it is up."""

    up = b'"serving"'

    def launch(self):
        self._earlier_starts = self._starts() if self.log.exists() else 0
        return super().launch()

    def _is_up(self):
        return self._starts() > self._earlier_starts

    def _starts(self):
        return self.log.read_bytes().count(self.up)


def redis(folder, *flags, tls=False):
    port = free_port()
    listen = ["--port", 0, "--tls-port", port] if tls else ["--port", port]
    durable = ["--dir", folder, "--save", "", "--appendonly", "yes"]
    return Daemon(
        [program("redis-server"), "--bind", "127.0.0.1", *listen, *durable, *flags], port, folder / "redis.log"
    )
