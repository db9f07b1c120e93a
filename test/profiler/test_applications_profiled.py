"""Debian's builds of real applications, unmodified, with every feature of the profiler on."""

import re
import shutil
from pathlib import Path

import pytest
from profiles import counts

pytestmark = pytest.mark.slow

EVERYTHING = [
    "--call-sites",
    "--timing",
    "--log-calls",
    "MPI_Wait,MPI_Waitall,MPI_Testany,MPI_Recv",
]
SENDS = ("Send", "Isend", "Issend", "Ssend", "Rsend", "Irsend", "Sendrecv")


@pytest.fixture(scope="module", autouse=True)
def _only_with_debians_builds(openmpi):
    openmpi.need_debian_package("LAMMPS, hpcc and ScaLAPACK")


def assert_sends_equal_the_traffic(report):
    """The components count below the MPI interface, and share no counting code with the shim."""
    sends = [counts(report).get(f"MPI_{name}", (0, 0)) for name in SENDS]
    calls, size = map(sum, zip(*sends, strict=True))
    assert calls > 1000
    assert report["traffic"]["user"] == {"bytes": size, "messages": calls}


def test_lammps_melt_has_the_known_sends(profiled):
    melt = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"]
    report = profiled(
        melt, ranks=8, options=["--phase-every", "MPI_Allreduce:30"], timeout=300
    ).report()
    assert_sends_equal_the_traffic(report)
    assert sum(one["traffic"]["user"]["bytes"] for one in report["phases"]) == 184_173_408


def test_hpcc_passes(profiled, tmp_path):
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (tmp_path / "hpccinf.txt").write_text(re.sub(r"(?m)^1000\b", "300", example))
    report = profiled(["hpcc"], ranks=4, options=EVERYTHING, folder=tmp_path, timeout=600).report()
    assert "Success=1" in (tmp_path / "hpccoutf.txt").read_text()
    assert_sends_equal_the_traffic(report)
    polls = [one["calls"] for one in report["call_sites"] if one["routine"] == "MPI_Testany"]
    assert sum(polls) == counts(report)["MPI_Testany"][0] > 10_000


def test_scalapack_passes_and_another_pmpi_tool_still_sees_its_calls(profiled, programs, tmp_path):
    (testers,) = Path("/usr/lib").glob("*/scalapack/openmpi-tests")
    shutil.copy(testers / "LU.dat", tmp_path)
    env = {"LD_PRELOAD": programs.library(programs.find("pmpi_counter"))}
    job = profiled([testers / "xdlu"], ranks=4, env=env, folder=tmp_path, timeout=600)
    assert re.search(r"\b[1-9]\d* tests completed and passed", job.stdout)
    assert re.search(r"\b0 tests completed and failed", job.stdout)
    report = job.report()
    assert_sends_equal_the_traffic(report)
    counted = sum(sum(job.shown(rank)["E bytes"]) for rank in range(4))
    assert counted == report["traffic"]["user"]["bytes"]
