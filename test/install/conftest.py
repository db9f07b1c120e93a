import os
import shlex
import shutil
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


@pytest.fixture
def disguised(tmp_path):
    """Configure's option for the Open MPI under test, with its answers edited by a sed script."""

    def make(script=""):
        # Like most installations, it has neither internal headers nor peerscope in it.
        script += "\ns|^path:pkgincludedir:.*|path:pkgincludedir:/nowhere|;/hook:peerscope/d"
        folder = tmp_path / "openmpi/bin"
        folder.mkdir(parents=True)
        for name in ("mpicc", "ompi_info"):
            (folder / name).write_text(
                f'#!/bin/sh\n{shlex.quote(shutil.which(name))} "$@" | sed {shlex.quote(script)}\n'
            )
            (folder / name).chmod(0o755)
        return f"--with-openmpi={folder.parent}"

    return make
