"""Apache Kafka on loopback, with the chart's version and settings."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tests.support.daemons import Service
from tests.support.processes import free_port
from tests.support.programs import missing, program

ROOT = Path(__file__).parents[2]
LIBS = ROOT / ".tools/kafka/libs"
CHART_SETTINGS = ROOT / "deploy/helm/preping/files/kafka.properties"
CLUSTER_ID = "cHJlcGluZy1zaW5nbGUtMQ"
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms128m", "-Xmx768m"]
# Only smaller, so that a broker starts sooner.
SMALL = {"offsets.topic.num.partitions": 3, "log.cleaner.dedupe.buffer.size": 2**21, "log.index.size.max.bytes": 2**16}
_SHARED = "PREPING_TEST_KAFKA_FOLDER"


class Broker(Service):
    up = b"Kafka Server started"

    def __init__(self, folder, settings=(), format_flags=(), controller=None):
        if not LIBS.is_dir():
            missing("Apache Kafka (scripts/fetch-kafka)")
        folder.mkdir(exist_ok=True)
        port, controller = free_port(), controller or free_port()
        self._data, self._file, self._format_flags = folder / "data", folder / "server.properties", format_flags
        own = {
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
            "log.dirs": self._data,
        }
        lines = [f"{name}={value}\n" for name, value in (SMALL | own | dict(settings)).items()]
        self._file.write_text(CHART_SETTINGS.read_text() + "".join(lines))
        self._java = [program("java"), *QUICK_START, f"-Djava.io.tmpdir={folder}", "-cp", f"{LIBS}/*"]
        logging = [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        ]
        super().__init__([*self._java, *logging, "kafka.Kafka", self._file], port, folder / "broker.log")

    def launch(self):
        if not self._data.exists():
            tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._file, *self._format_flags]
            done = subprocess.run([*self._java, *tool], capture_output=True, text=True)
            assert done.returncode == 0, f"Kafka needs Java 17 or later.\n{done.stdout}{done.stderr}"
        return super().launch()

    def lose_data(self):
        shutil.rmtree(self._data)
        return self


def secure_broker(folder, key_and_certificate, user, password):
    """Its address takes SCRAM over TLS."""
    port, controller, secure = free_port(), free_port(), free_port()
    settings = {
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{secure}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": key_and_certificate,
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    broker = Broker(folder, settings, ["--add-scram", f"SCRAM-SHA-512=[name={user},password={password}]"], controller)
    broker.address = f"127.0.0.1:{secure}"
    return broker


def cluster(folder):
    """Three brokers by their ids, each also a controller. Every partition is on all three."""
    controllers = {node: free_port() for node in (1, 2, 3)}
    settings = {
        "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items()),
        "default.replication.factor": 3,
        "offsets.topic.replication.factor": 3,
        "min.insync.replicas": 2,
    }
    return {
        node: Broker(folder / f"broker-{node}", settings | {"node.id": node}, controller=port)
        for node, port in controllers.items()
    }


@contextmanager
def sharing():
    """Inside it, this process and those that it starts have one broker among them."""
    with tempfile.TemporaryDirectory(prefix="preping-kafka-", ignore_cleanup_errors=True) as folder:
        os.environ[_SHARED] = folder
        try:
            yield
        finally:
            with suppress(FileNotFoundError, ProcessLookupError):
                os.kill(json.loads(Path(folder, "running.json").read_text())["pid"], signal.SIGKILL)


def shared_address():
    """Of the broker for tests that do not harm it, which the first to ask starts. None outside a test run."""
    if address := os.environ.get("PREPING_TEST_KAFKA"):
        return address
    if _SHARED not in os.environ:
        return None
    folder = Path(os.environ[_SHARED])
    with FileLock(folder / "lock"):
        if not (running := folder / "running.json").exists():
            broker = Broker(folder).launch()
            running.write_text(json.dumps({"pid": broker.process.pid, "address": broker.address}))
            broker.ready()
        return json.loads(running.read_text())["address"]
