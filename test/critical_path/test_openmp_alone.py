"""OpenMP programs without MPI, and the processes that must not be taken for one."""

import ctypes.util
import functools
import subprocess
from pathlib import Path

import pytest
from answers import assert_close, phases_of

from support.job import Job
from support.launch import MPIRUN, execute

pytestmark = pytest.mark.slow

ONES = dict.fromkeys(("parallel", "load_balance", "communication", "serialisation", "transfer"), 1)


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    if not ctypes.util.find_library("omp"):
        pytest.skip("LLVM's OpenMP runtime is not installed")

    @functools.cache
    def built(compiler="clang", with_mpi=False):
        program, library = tmp_path_factory.mktemp("alone") / "alone", prefix / "lib"
        command = ["env", f"OMPI_CC={compiler}", "mpicc", "-DWITH_MPI"] if with_mpi else [compiler]
        command += ["-fopenmp", "-o", program, Path(__file__).with_name("programs") / "alone.c"]
        command += [f"-I{prefix}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lpeerscope"]
        subprocess.run(command, check=True)
        return program

    return built


@pytest.fixture
def alone(prefix, tmp_path):
    def alone(*command, options=("--critical-path",), env=None):
        peerscope = prefix / "bin" / "peerscope"
        words = [peerscope, "run", "-o", "run", *options, "--", *command]
        done = execute(words, tmp_path, {"KMP_BLOCKTIME": 0, **(env or {})})
        assert done.returncode == 0, done.stderr
        return Job(peerscope, tmp_path, 1, 0, done.stdout, done.stderr)

    return alone


def took(job):
    return {name: float(time) for name, time in map(str.split, job.stdout.splitlines())}


def jobs_of(job):
    return len(list(job.run_folder.glob("job-*")))


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_the_factors_of_a_program_without_mpi(alone, built, compiler):
    env = {"LD_PRELOAD": "libomp.so.5"} if compiler == "gcc" else {}
    job = alone(built(compiler), "uneven", env=env)
    assert job.messages[-1] == "peerscope: recorded 1 rank. See: peerscope report run"
    report, work = job.report(), took(job)
    useful = work["serial0"] + work["uneven0"], work["uneven1"]
    chain = work["serial0"] + work["uneven1"]
    expected = {
        "load_balance": sum(useful) / 2 / max(useful),
        "serialisation": max(useful) / chain,
        "transfer": 1,
    }
    assert_close(report["efficiency"], expected | {"critical_path_seconds": chain})
    assert_close(report["efficiency"]["openmp"], expected)
    assert report["efficiency"]["mpi"] == ONES
    assert_close(phases_of(report)["serial"], {"elapsed_seconds": work["serial0"], "parallel": 0.5})
    assert report["caveats"] == []
    assert "Efficiency" in job.cli("report")


@pytest.mark.parametrize("links_mpi", [False, True])
def test_work_before_the_runtime_starts_is_serial_work(alone, built, links_mpi):
    job = alone(built(with_mpi=links_mpi), "late")
    expected = {"critical_path_seconds": took(job)["serial0"], "load_balance": 0.5}
    assert_close(job.report()["efficiency"], expected)


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "-n", 1]], ids=["alone", "mpirun"])
def test_omp_control_tool_starts_and_stops_the_clocks(alone, built, launcher):
    options = ["--critical-path", "--start-stopped"]
    job = alone(*launcher, built(with_mpi=bool(launcher)), "controlled", options=options)
    answers = [line for line in job.stdout.splitlines() if line.startswith("control")]
    assert answers == ["control 0"] * 4 + ["control 1"]
    work = took(job)
    most = work["first1"] + work["second1"]
    mean = (most + work["first0"] + work["second0"]) / 2
    expected = {"elapsed_seconds": most, "max_useful_seconds": most, "mean_useful_seconds": mean}
    assert_close(job.report()["efficiency"], expected)


def test_without_the_critical_path_the_runtime_still_has_no_tool(alone, built):
    job = alone(built(), "controlled", options=["--profile"])
    assert job.stdout.count("control -2") == 5
    assert "only with --critical-path" in job.messages[-1]


def test_on_libgomp_the_cure_is_named(alone, built):
    assert "LD_PRELOAD=libomp.so.5 peerscope run" in alone(built("gcc"), "forks").messages[-1]


def test_shells_forks_and_programs_without_a_region_leave_nothing(alone, built):
    script = '"$0"; "$0" forks; env true'
    job = alone("bash", "-ec", script, built(), env={"LD_PRELOAD": "libomp.so.5"})
    assert (jobs_of(job), len(job.launches[0].totals)) == (1, 1)


def test_under_mpirun_it_is_no_job_and_says_so(alone, built):
    job = alone(*MPIRUN, "-n", 2, built(), "forks")
    assert jobs_of(job) == 0
    assert "without mpirun" in job.messages[-1]


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "-n", 1]], ids=["singleton", "mpirun"])
def test_openmp_before_mpi_init_counts_for_nothing(alone, built, launcher):
    job = alone(*launcher, built(with_mpi=True), "turns")
    work = took(job)
    chain = work["later0"] + work["later1"]
    expected = {"critical_path_seconds": chain, "mean_useful_seconds": chain / 2}
    assert_close(job.report()["efficiency"], expected)
    assert jobs_of(job) == 1


def test_a_program_that_a_rank_starts_leaves_the_job_as_it_is(alone, built):
    job = alone(*MPIRUN, "-n", 1, built(with_mpi=True), "turns", f"{built()} forks")
    assert jobs_of(job) == 1
    assert job.report()["efficiency"]["critical_path_seconds"] > took(job)["later0"]


def test_the_mpi_job_of_a_script_stays_its_first(alone, built):
    script = f'"$0" forks; {" ".join(MPIRUN)} -n 1 "$1" turns'
    job = alone("sh", "-ec", script, built(), built(with_mpi=True))
    commands = [job.report("--job", number)["job"]["command"] for number in (1, 2)]
    assert [command.split()[-1] for command in commands] == ["turns", "forks"]


def test_a_resumed_run_speaks_of_its_new_job_which_comes_before_an_openmp_program(alone, built):
    job = alone(built(), "forks")
    words = [job.peerscope, "run", "--resume", "run", "--", *MPIRUN, "-n", 1, built(with_mpi=True)]
    said = execute([*words, "turns"], job.folder, {"KMP_BLOCKTIME": 0}).stderr
    assert "heat map: run/heat-map.png" in said
    assert said.endswith("peerscope report run --job 1\n")
    assert job.report("--job", 1)["job"]["command"].endswith("turns")
