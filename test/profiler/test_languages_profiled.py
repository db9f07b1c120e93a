"""Each call counts once, from any language."""

import re
import subprocess
from pathlib import Path

import pytest
from profiles import by_name, counts, line_of, report_of_bare_job

FORTRAN = Path(__file__).parent / "programs" / "bindings.F90"
FORTRAN_FLAGS = {
    "mpif.h": ["-fallow-argument-mismatch", "-w"],
    "use_mpi": ["-DMODULE"],
    "use_mpi_f08": ["-DF08"],
}
# Of one rank.
FORTRAN_COUNTS = {
    "MPI_Comm_rank": (1, 0),
    "MPI_Comm_set_name": (1, 0),
    "MPI_Comm_get_name": (1, 0),
    "MPI_Wtick": (2, 0),
    "MPI_Type_contiguous": (3, 0),
    "MPI_Type_commit": (3, 0),
    "MPI_Type_free": (3, 0),
    "MPI_Irecv": (3, 3 * 64 * 4),
    "MPI_Send": (3, 2 * (1 + 2 + 3) * 4),
    "MPI_Waitany": (3, 0),
    "MPI_Isend": (3, 3 * 5 * 4),
    "MPI_Recv": (3, 3 * 5 * 4),
    "MPI_Waitall": (3, 0),
    "MPI_Allgather": (3, 3 * 4),
    "MPI_Pcontrol": (2, 0),
    "MPI_File_open": (1, 0),
    "MPI_File_close": (1, 0),
}


def functions_in(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" [TW] (\w+)", listing))


def test_every_routine_has_a_wrapper_under_every_name(shim):
    folders = subprocess.check_output(["mpicc", "--showme:libdirs"], text=True).split()
    theirs = {
        name: functions_in(path)
        for name in ("mpi", "mpi_mpifh", "mpi_usempif08")
        for folder in folders
        if (path := Path(folder, f"lib{name}.so")).exists()
    }
    # What has a PMPI twin is a routine, and not a predefined callback.
    routines = {n for n in theirs["mpi"] if re.match("MPIX?_", n) and f"P{n}" in theirs["mpi"]}
    assert len(routines) > 400
    spellings = re.compile(f"({'|'.join(routines)})(_cptr)?(_f|_f08|_f08ts)?_*", re.I)
    wanted = set(filter(spellings.fullmatch, set().union(*theirs.values())))
    # Open MPI 6 has two names in mixed case with an underscore, which no compiler makes.
    wanted = {name for name in wanted if not re.fullmatch(r"MPI_[A-Z][a-z].*_", name)}
    assert sorted(wanted - functions_in(shim)) == []


@pytest.fixture(scope="module", params=FORTRAN_FLAGS)
def fortran(request, openmpi, with_marks):
    openmpi.need_binding(request.param)
    return [*FORTRAN_FLAGS[request.param], "-ffree-line-length-none", *with_marks]


@pytest.mark.slow("*use_mpi*")
def test_fortran_calls_count_once(profiled, fortran):
    report = profiled(FORTRAN, flags=fortran).report("--rank", 1)
    assert counts(report) == FORTRAN_COUNTS
    assert counts(by_name(report["phases"])["exchange"])["MPI_Send"] == FORTRAN_COUNTS["MPI_Send"]
    assert [one["text"] for one in report["comments"]] == ["from Fortran"]


@pytest.mark.slow("*use_mpi*")
def test_listeners_understand_fortran_arguments(profiled, fortran):
    options = ["--call-sites", "--log-calls", "MPI_Waitany", "--checkpoint-files", "state.*"]
    report = profiled(FORTRAN, flags=fortran, options=options).report("--rank", 0)
    assert counts(report) == FORTRAN_COUNTS
    logged = [(one["peer"], one["tag"], one["bytes"]) for one in report["call_log"]["calls"]]
    assert logged == [(1, 1, 8), (1, 2, 16), (1, 3, 24)]
    (send,) = (one for one in report["call_sites"] if one["routine"] == "MPI_Send")
    assert (Path(send["file"]), send["line"]) == (FORTRAN, line_of(FORTRAN, "! the send"))
    assert [(one["event"], one.get("file")) for one in report["lifecycle"][1:-2]] == [
        ("checkpoint", "state.mpi"),
        ("checkpoint", "state.plain"),
        ("restart", "state.plain"),
        ("checkpoint", None),
    ]


@pytest.mark.slow("*use_mpi*")
def test_fortran_may_link_the_shim_even_if_the_linker_drops_mpi(run, fortran, shim):
    link = [f"-L{shim.parent}", "-Wl,--as-needed", "-lpeerscope_profiler"]
    report = report_of_bare_job(run(FORTRAN, flags=[*link, *fortran], via=None))
    assert counts(report) == {name: (2 * n, 2 * size) for name, (n, size) in FORTRAN_COUNTS.items()}


def test_each_name_mangling_counts(profiled, openmpi):
    openmpi.need_binding("mpif.h")
    report = profiled("manglings", ranks=1, flags=["-lmpi_mpifh"]).report()
    assert counts(report)["MPI_Barrier"] == (5, 0)


def test_mpi4py_with_threads_and_marks(profiled, prefix):
    env = {"PYTHONPATH": prefix / "lib" / "peerscope" / "python"}
    report = profiled("from_mpi4py", options=["--checkpoint-files", "state.?"], env=env).report()
    phase = by_name(report["phases"])["threads é"]
    assert counts(phase)["MPI_Sendrecv"] == counts(report)["MPI_Sendrecv"] == (6000, 60_000)
    assert phase["traffic"]["user"] == {"bytes": 60_000, "messages": 6000}
    assert {one["text"] for one in report["comments"]} == {"from Python"}
    events = [one["event"] for one in report["lifecycle"] if one["rank"] == 1]
    assert events == ["init", "checkpoint", "restart", "checkpoint", "finalize", "exit"]


def test_marks_do_nothing_in_an_unmonitored_job(run, with_marks):
    from peerscope import marks

    with marks.phase("nobody listens"):
        marks.comment("nor here")
    steps = "init begin a comment b checkpoint checkpointed restart restarted end end"
    job = run("script", args=steps.split(), flags=with_marks, via=None)
    assert (job.stdout, job.messages, list(job.folder.iterdir())) == ("", [], [])


def test_marks_without_the_profiler_say_what_they_need(run, with_marks):
    job = run("script", args=["init", "begin", "a", "end"], flags=with_marks)
    assert sum("recorded only with --profile" in line for line in job.messages) == 1
