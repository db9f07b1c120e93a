"""Fixtures for tests of real MPI jobs. Nothing here touches MPI until a test asks for a fixture.

PEERSCOPE_PREFIX names the installed peerscope, and the Open MPI under test is first on PATH.
PEERSCOPE_TEST_RUN_OPTIONS adds options to every `peerscope run` and `peerscope env`, so that the
whole counting suite can be repeated with another feature switched on.
"""

import os
import shlex
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.launch import Launcher
from support.openmpi import OpenMpi
from support.programs import Programs

pytest.register_assert_rewrite("support.claims", "answers")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out the tests that are marked slow"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        items[:] = [one for one in items if not is_slow(one)]


def is_slow(test):
    case = test.callspec.id if hasattr(test, "callspec") else ""
    patterns = [pattern for mark in test.iter_markers("slow") for pattern in mark.args or ["*"]]
    return any(fnmatchcase(case, pattern) for pattern in patterns)


@pytest.fixture(scope="session", autouse=True)
def own_temporary_folder():
    """Of two mpiruns that share a session folder, one may remove it as the other starts."""
    # Not one of pytest's folders, whose paths can be too long for a browser's sockets.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if "PYTEST_XDIST_WORKER" in os.environ:
            os.environ["TMPDIR"] = folder
        yield


@pytest.fixture(scope="session")
def prefix():
    """The folder in which the peerscope under test is installed."""
    if "PEERSCOPE_PREFIX" not in os.environ:
        pytest.fail("PEERSCOPE_PREFIX is not set: run these tests with ./dev test", pytrace=False)
    return Path(os.environ["PEERSCOPE_PREFIX"]).resolve()


@pytest.fixture(scope="session")
def openmpi():
    return OpenMpi.on_path()


@pytest.fixture(scope="session")
def programs(openmpi, tmp_path_factory):
    return Programs(openmpi, tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="module")
def run(request, prefix, programs, tmp_path_factory):
    """Runs a program under peerscope and returns its Job: see Launcher.__call__.

    Its scope is the module, so that a module's fixture can run one job for many tests.
    """
    return Launcher(
        peerscope=prefix / "bin" / "peerscope",
        programs=programs,
        sources=request.path.parent / "programs",
        new_folder=lambda: tmp_path_factory.mktemp("job"),
        options=shlex.split(os.environ.get("PEERSCOPE_TEST_RUN_OPTIONS", "")),
    )


@pytest.fixture(scope="session")
def library(prefix):
    """The shared object that holds the components."""
    found = list(prefix.rglob("mca_hook_peerscope.so"))
    if not found:
        pytest.skip("the components are built into this Open MPI")
    return found[0]
