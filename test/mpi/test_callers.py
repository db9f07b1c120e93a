"""Finding out who called reads the library's stack frames, and never the application's."""

from pathlib import Path

import pytest

from support.claims import between
from support.launch import execute
from support.programs import ARCH

pytestmark = pytest.mark.slow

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
def io(request, openmpi):
    family = request.param
    name = next((c[3:] for c in openmpi.components if c.startswith(f"io/{family}")), family)
    openmpi.need_components(f"io/{name}")
    # For so little data ompio would choose an algorithm without messages.
    return {"io": name, "fcoll": "vulcan"}


@pytest.fixture(scope="module")
def unreadable(run, io):
    return run("unreadable", mca=io)


@pytest.mark.parametrize("routine", ROUTINES)
def test_causes_are_found_below_frames_that_cannot_be_unwound(unreadable, routine):
    called_back = {"MPI_Bcast"} if routine == "MPI_File_open" else set()
    assert set(unreadable.launch.by_cause(phase=routine)) == {routine} | called_back


def test_sends_are_the_users_after_mpi_io_and_from_its_callbacks(unreadable):
    """Each MPI_File_open copies the communicator, and so calls a function that sends."""
    assert unreadable.traffic("user") == {(0, 0): (8, 2), (1, 1): (8, 2), (0, 1): (2000, 2)}


def test_the_librarys_allreduce_on_the_users_communicator_is_not_the_users(unreadable):
    """ROMIO's MPI_File_open makes one, just after the program has made its own."""
    assert unreadable.traffic("collective", comm="with a callback") == between(
        [(0, 1), (1, 0)], 8, 2
    )


def test_a_collective_in_a_callback_of_mpi_io_is_the_users(unreadable):
    assert unreadable.traffic("collective", comm="MPI_COMM_WORLD") == {(0, 1): (8, 2)}


def test_traffic_is_the_users_after_a_jump_out_of_mpi_io(run, io):
    job = run("unreadable", args=["abandon"], mca=io)
    assert job.traffic("user", comm="later") == {(1, 0): (7, 1)}
    assert job.traffic("collective", comm="later") == {(1, 0): (4, 1)}
    assert doubts_causes(job)


def doubts_causes(job):
    return any("call never returned" in caveat for caveat in job.report()["caveats"])


def test_a_callback_that_returns_costs_no_caveat(unreadable):
    assert not doubts_causes(unreadable)


@pytest.mark.parametrize(
    ("thread", "options"), [("main", ["--critical-path"]), ("ended", []), ("living", [])]
)
def test_a_jump_out_of_a_reduction_costs_a_caveat_on_any_thread(run, thread, options):
    job = run("abandons", args=[thread], options=options)
    assert doubts_causes(job)
    assert any("time in MPI is too low" in caveat for caveat in job.report()["caveats"])
    assert job.traffic("user") == {(0, 1): (7, 1)}


@pytest.mark.skipif(ARCH != "x86_64", reason="only x86-64 has frame rules")
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_frame_rules_agree_with_the_c_librarys_backtrace(run, flags):
    command = run.command(
        "frame_rules", [*flags.split(), f"-I{ROOT}", ROOT / "ompi/frame_rule.cpp"]
    )
    done = execute(command, run.new_folder())
    assert done.returncode == 0, done.stderr
