"""Finding out who called reads the library's stack frames, and never the application's."""

import platform
from pathlib import Path

import pytest

from support.launch import execute

ROOT = Path(__file__).resolve().parents[2]
ROUTINES = [
    "MPI_Comm_dup",
    "MPI_Comm_idup",
    "MPI_Comm_split",
    "MPI_Comm_create_group",
    "MPI_Win_create",
    "MPI_File_open",
    "MPI_File_write_all",
    "MPI_File_write_at_all",
    "MPI_File_read_at_all",
]


@pytest.fixture(scope="module", params=["ompio", "romio"])
def unreadable(request, run, openmpi):
    io = request.param
    name = next((c[3:] for c in openmpi.components if c.startswith(f"io/{io}")), io)
    openmpi.need_components(f"io/{name}")
    # For so little data ompio would choose an algorithm without messages.
    return run("unreadable", mca={"io": name, "fcoll": "vulcan"})


@pytest.mark.parametrize("routine", ROUTINES)
def test_causes_are_found_below_frames_that_cannot_be_unwound(unreadable, routine):
    assert set(unreadable.launch.by_cause(phase=routine)) == {routine}


def test_sends_are_the_users_after_mpi_io_and_from_its_callbacks(unreadable):
    """Each MPI_File_open copies the communicator, and so calls a function that sends."""
    assert unreadable.traffic("user") == {(0, 0): (8, 2), (1, 1): (8, 2), (0, 1): (2000, 2)}


def test_the_librarys_allreduce_on_the_users_communicator_is_not_the_users(unreadable):
    """ROMIO's MPI_File_open makes one, just after the program has made its own."""
    assert unreadable.traffic("collective") == {(0, 1): (8, 2), (1, 0): (8, 2)}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has frame rules")
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_frame_rules_agree_with_the_c_librarys_backtrace(run, flags):
    command = run.command("frame_rules", [*flags.split(), f"-I{ROOT}", ROOT / "ompi/frame_rule.cpp"])
    done = execute(command, run.new_folder())
    assert done.returncode == 0, done.stderr
