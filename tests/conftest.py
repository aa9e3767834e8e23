import os
import signal
from contextlib import ExitStack

os.environ |= {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"}

import pytest
import trustme

from tests.support import kafka
from tests.support.deployment import Deployment
from tests.support.project import Project
from tests.support.scripted_model import ScriptedModel

# A shell's background job ignores SIGINT, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        (stack := ExitStack()).enter_context(kafka.sharing())
        config.add_cleanup(stack.close)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test can reach the developer's own store or spend with their key."""
    for name in list(os.environ):
        if (
            name.startswith(("PREPING_", "OPENAI_", "ANTHROPIC_", "CLAUDE_", "CODEX_")) or name.endswith("_API_KEY")
        ) and not name.startswith("PREPING_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PREPING_HOME", str(tmp_path / "home"))


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def project(tmp_path, model):
    return Project(tmp_path, model)


@pytest.fixture
def deployment(project):
    """Nothing runs until the test starts it."""
    with Deployment(project) as deployment:
        yield deployment


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    own = authority.issue_cert("127.0.0.1")
    own.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    own.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    return ca, cert, key
