"""Debian's builds of real applications."""

import re
import shutil
from pathlib import Path

import pytest

from support.traffic import Traffic

pytestmark = pytest.mark.slow

LAMMPS_EXAMPLES = Path("/usr/share/lammps/examples")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


@pytest.fixture(scope="module", autouse=True)
def _only_with_debians_builds(openmpi):
    openmpi.need_debian_package("LAMMPS, hpcc and ScaLAPACK")


def test_lammps_melt_has_the_known_traffic(run):
    job = run(["lmp", "-in", LAMMPS_EXAMPLES / "melt" / "in.melt"], ranks=8, timeout=300)
    assert job.traffic("user").total == (184_173_408, 25_344)
    assert job.report()["traffic"]["user"] == {"bytes": 184_173_408, "messages": 25_344}


def test_lammps_peptide_has_the_known_traffic(run):
    """The built-in monitoring takes the messages inside its MPI_Alltoallv for the user's."""
    folder, example = run.new_folder(), LAMMPS_EXAMPLES / "peptide"
    shutil.copy(example / "data.peptide", folder)
    script = re.sub(r"(?m)^run\s+300$", "run 20", (example / "in.peptide").read_text())
    (folder / "in.peptide").write_text(script)
    job = run(["lmp", "-in", "in.peptide"], ranks=8, folder=folder, timeout=300)
    assert job.traffic("user").total == (88_086_616, 11_625)


def run_beside_a_pmpi_counter(run, application, folder):
    counter = run.programs.library(run.programs.find("pmpi_counter"))
    command = ["env", f"LD_PRELOAD={counter}", application]
    job = run(command, ranks=4, folder=folder, prof=True, timeout=600)
    for letter in "EC":
        counted = Traffic()
        for rank in range(job.ranks):
            shown = job.shown(rank)
            amounts = zip(shown[f"{letter} bytes"], shown[f"{letter} messages"], strict=True)
            for peer, amount in enumerate(amounts):
                counted.add((rank, peer), *amount)
        assert counted.total.messages > 1000
        assert job.prof()[letter] == counted
    assert job.matrix("user") == job.prof()["E"]
    return job


def test_hpcc_passes_and_its_counts_equal_a_pmpi_counters(run):
    folder = run.new_folder()
    (folder / "hpccinf.txt").write_text(re.sub(r"(?m)^1000\b", "300", HPCC_INPUT.read_text()))
    run_beside_a_pmpi_counter(run, "hpcc", folder)
    results = (folder / "hpccoutf.txt").read_text()
    assert "Success=1" in results
    assert "FAILED" not in results
    assert set(re.findall(r"(\d+) tests completed and failed", results)) == {"0"}


@pytest.mark.parametrize(("tester", "data"), [("xdlu", "LU.dat"), ("xzllt", "LLT.dat")])
def test_scalapack_passes_and_its_counts_equal_a_pmpi_counters(run, tester, data):
    (testers,) = Path("/usr/lib").glob("*/scalapack/openmpi-tests")
    folder = run.new_folder()
    shutil.copy(testers / data, folder)
    job = run_beside_a_pmpi_counter(run, testers / tester, folder)
    assert re.search(r"\b[1-9]\d* tests completed and passed", job.stdout)
    assert re.search(r"\b0 tests completed and failed", job.stdout)
