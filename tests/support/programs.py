"""Programs that some tests need. `make test` fetches them; in CI a missing one is a failure."""

import os
import shutil

import pytest


def program(name):
    return shutil.which(name) or missing(name)


def missing(name):
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
