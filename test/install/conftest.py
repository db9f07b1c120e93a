import os
import shlex
from pathlib import Path

import pytest

from support.launch import execute

SOURCE = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def source():
    return SOURCE


@pytest.fixture(scope="session")
def build():
    """The build folder of the peerscope under test."""
    return Path(os.environ["PEERSCOPE_BUILD"])


@pytest.fixture(scope="session")
def succeed():
    """Runs a command that must succeed, and returns its output."""

    def call(command, folder, env=None):
        # An enclosing `make check` must not hand down its variables or its job server.
        done = execute(command, folder, {"MAKEFLAGS": "", **(env or {})}, timeout=1800)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    return call


@pytest.fixture(scope="session")
def openmpi_options(build, succeed):
    """The options by which configure found the Open MPI under test."""
    given = shlex.split(succeed(["./config.status", "--config"], build))
    return [word for word in given if word.startswith("--with-openmpi")]
