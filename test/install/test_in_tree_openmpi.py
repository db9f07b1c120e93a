"""An Open MPI that was built with peerscope in its tree needs no wrapper or environment."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.launch import MPIRUN

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def built_in(openmpi):
    if "hook/peerscope" not in openmpi.components:
        pytest.skip("run by: ./dev test --openmpi VERSION --in-tree")


def test_ompi_info_lists_the_components_and_pvars(succeed):
    summary = succeed(["ompi_info"], ".")
    for framework in ("pml", "coll", "osc"):
        assert len(re.findall(f"MCA {framework}: monitoring ", summary)) == 1
    details = succeed(["ompi_info", "--all"], ".")
    assert "pml_monitoring_run_folder" in details
    assert "pml_monitoring_messages_count" in details


def test_plain_mpirun_monitors(programs, source, succeed, tmp_path):
    settings = {"enable": 2, "enable_output": 3, "filename": "out"}
    flags = [w for k, v in settings.items() for w in ("--mca", f"pml_monitoring_{k}", v)]
    # The built-in is silent under this selection, so the counts can only be ours.
    flags += ["--mca", "pml", "ob1"]
    program = programs.build(source / "test/launch/programs/pair.c")
    succeed([*MPIRUN, "-n", 2, *flags, program], tmp_path)
    assert "E\t0\t1\t100 bytes\t1 msgs sent" in (tmp_path / "out.0.prof").read_text()


def test_c_programs_get_no_cxx_runtime_from_libmpi(programs, source, succeed):
    listing = succeed(["ldd", programs.build(source / "test/launch/programs/pair.c")], ".")
    assert "libmpi" in listing
    assert "libstdc++" not in listing


def test_its_own_make_install_gave_the_whole_tool(programs, source, succeed, tmp_path):
    top = Path(shutil.which("mpirun")).parents[1]
    pair = programs.build(source / "test/launch/programs/pair.c")
    flags = ["--mca", "pml_monitoring_enable", 2, "--mca", "pml_monitoring_run_folder", "r"]
    shim = ["-x", f"LD_PRELOAD={top}/lib/ompi_monitoring_prof.so"]
    succeed([*MPIRUN, "-n", 2, *flags, *shim, pair], tmp_path)
    assert "0,1,100,1" in succeed([top / "bin/peerscope", "matrix", "r"], tmp_path)
    assert "MPI_Send" in succeed([top / "bin/peerscope", "report", "r"], tmp_path)
    succeed([top / "bin/peerscope", "plot", "r", "-o", "map.png"], tmp_path)
    assert "counted exactly" in succeed([top / "bin/peerscope", "doctor"], tmp_path)
    for script in ("profile2mat", "aggregate_profile"):
        assert ".prof" in succeed([top / "bin" / script, "--help"], tmp_path)
    assert os.access(top / "lib/peerscope/peerscope-collector", os.X_OK)
