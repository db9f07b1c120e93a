"""What Open MPI 6 adds: the routines for large counts, and the standard ABI."""

import re
import subprocess

import pytest

from support.claims import assert_exact, assert_same_results
from support.programs import SHARED_SOURCES
from support.random_programs import random_scenario

LARGE, WIDE = 2**31 + 5, 2**32 + 5
WITH_COUNTS = re.compile(
    r"\b(MPI_|PERSISTENT\()(I?(?:[bsr]?send|recv|bcast|(?:neighbor_)?all(?:gather|toall)|gather"
    r"|scatter|(?:all)?reduce|scan|exscan)(?:[vw]|_scatter|_scatter_block|recv)?(?:_init)?"
    r"|R?(?:put|get|accumulate|get_accumulate))\b",
    re.IGNORECASE,
)


@pytest.fixture(scope="module", autouse=True)
def _only_on_6(openmpi):
    openmpi.need_version(6)


def routines_of(job, *words):
    return {one["name"]: (one["calls"], one["bytes"]) for one in job.report(*words)["routines"]}


def with_large_counts(source):
    def changed(line):
        line, count = WITH_COUNTS.subn(r"\1\2_c", line)
        return line.replace("(int[])", "(void*)(long[])") if count else line

    return "".join(map(changed, source.splitlines(keepends=True)))


def with_standard_abi(source, folder):
    program = folder / source.stem
    command = ["mpicc_abi", "-g", f"-I{SHARED_SOURCES}", "-o", program, source]
    subprocess.run(command, check=True)
    assert "libmpi.so" not in subprocess.check_output(["ldd", program], text=True)
    return [program]


@pytest.mark.parametrize("seed", range(3))
def test_the_routines_for_large_counts_are_counted_and_timed_like_the_others(run, programs, seed):
    scenario = random_scenario(seed, ranks=3, steps=400)
    source = with_large_counts(scenario.source())
    assert len(set(re.findall(r"\w+_c\b", source))) > 30
    job = run(programs.save(source), ranks=3, options=["--profile"], via="env", prof=True)
    assert_exact(job, scenario)
    assert routines_of(job) == routines_of(run(scenario, options=["--profile"], via="env"))
    assert not any("profiler missed" in one for one in job.report()["caveats"])


def test_counts_beyond_an_int_are_exact(run):
    job = run("large_counts", options=["--profile"], via="env", timeout=300)
    assert job.traffic("user") == {(0, 1): (LARGE, 1)}
    assert job.traffic("collective", cause="MPI_Bcast") == {(0, 1): (LARGE, 1)}
    assert job.traffic("collective", cause="MPI_Alltoallv")[0, 1].bytes == LARGE
    assert job.matrix("rma")[0, 1].bytes == 2 * (WIDE + 1)
    routines = routines_of(job)
    for name in ("MPI_Send", "MPI_Recv", "MPI_Alltoallv"):
        assert routines[name][1] == LARGE
    assert routines["MPI_Put"] == routines["MPI_Get"] == (2, WIDE + 1)


def test_fortran_has_large_counts_too(run, openmpi):
    openmpi.need_binding("use_mpi_f08")
    job = run("large_counts_f08", options=["--profile"], via="env")
    routines = routines_of(job, "--rank", 1)
    assert routines["MPI_Allgather"] == routines["MPI_Sendrecv"] == (3, 3 * 3 * 4)
    assert routines["MPI_Alltoallv"] == (3, 3 * 4 * 4)
    assert job.traffic("user") == {(0, 1): (36, 3), (1, 0): (36, 3)}


@pytest.mark.parametrize("seed", range(3))
def test_a_program_of_the_standard_abi_is_counted_exactly(run, programs, tmp_path, seed):
    scenario = random_scenario(seed, ranks=3, steps=400)
    program = with_standard_abi(programs.save(scenario.source()), tmp_path)
    job = run(program, ranks=3, prof=True)
    assert_exact(job, scenario)
    assert job.launch.by_cause().keys() == run(scenario).launch.by_cause().keys()
    assert job.report()["algorithms"]


def test_the_profiler_stays_out_of_the_standard_abi(run, programs, tmp_path):
    scenario = random_scenario(0, ranks=3, steps=400)
    program = with_standard_abi(programs.save(scenario.source()), tmp_path)
    job = run(program, ranks=3, options=["--all"], via="env", prof=True)
    assert_exact(job, scenario)
    assert_same_results(job, run(program, ranks=3, via=None))
    assert any("standard ABI" in one for one in job.report()["caveats"])
    assert "routines" not in job.report()


def test_without_bindings_nothing_is_counted_and_the_job_says_why(run):
    flags = ["-Wl,--as-needed", "-lopen_mpi"]
    job = run("no_bindings", flags=flags, via="env")
    assert "cannot be told from the library's" in job.stderr
    assert not list(job.run_folder.glob("job-*/*.snap"))
