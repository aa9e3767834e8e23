import os
import random
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    """From below the ephemeral range and apart for each test worker, so that it stays free over a restart."""
    first = 12_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 16_000
    while True:
        port = random.SystemRandom().randrange(first, first + 1000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given:
                _given.add(port)
                return port


_given = set()


def eventually(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{command[0]} exited"
            yield process
        finally:
            process.kill()
