import os

os.environ |= {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"}

import pytest

from tests.support.deployment import Deployment
from tests.support.project import Project
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test can reach the developer's own store or spend with their key."""
    for name in list(os.environ):
        if name.startswith(("PREPING_", "OPENAI_")) and not name.startswith("PREPING_TEST_"):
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
