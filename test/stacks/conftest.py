import sys
from pathlib import Path

import pytest
from sources import PROGRAMS

from peerscope.launch.openmpi import OpenMpi

sys.path.append(str(Path(__file__).parents[1] / "survival"))


@pytest.fixture(scope="session")
def refusing(programs):
    return programs.build(PROGRAMS / "refusing.c")


@pytest.fixture(scope="session")
def libmpi():
    return OpenMpi.on_path().libdir / "libmpi.so"
