import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pytest
from sites import Site, account, openmpi_folder
from slurm import Slurm


@pytest.fixture(scope="session")
def public():
    """A folder that other accounts can reach, which pytest's own are not."""
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def new_site(public, prefix, programs):
    installed = shutil.copytree(prefix, public / "peerscope", symlinks=True)
    ring = shutil.copy(programs.build(Path(__file__).with_name("programs") / "ring.c"), public)
    settings = openmpi_folder("sysconfdir")

    def make():
        folder = Path(mkdtemp(dir=public))
        folder.chmod(0o755)
        return Site(folder, installed / "bin/peerscope", ring, settings)

    return make


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def users(public):
    if os.geteuid() != 0:
        pytest.skip("making accounts needs root")
    with ExitStack() as stack:
        made = [stack.enter_context(account(public)) for _ in range(2)]
        if subprocess.run(
            [*made[0].words, shutil.which("mpirun"), "--version"], capture_output=True
        ).returncode:
            pytest.skip("other accounts cannot read the Open MPI under test")
        yield made


@pytest.fixture(scope="module")
def slurm(new_site):
    cluster = Slurm(new_site())
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
