"""OpenMP on 2 threads, alone and under MPI."""

import ctypes.util

import pytest
from answers import UNIT, check_factors, close_to, phases_of

THREADS = {"OMP_NUM_THREADS": 2, "KMP_BLOCKTIME": 0}
LIBOMP = "libomp.so.5"


@pytest.fixture(scope="module")
def on_libomp(measure):
    """Runs the program as clang builds it, or as GCC does but with LLVM's runtime."""
    if not ctypes.util.find_library("omp"):
        pytest.skip("LLVM's OpenMP runtime is not installed")

    def on_libomp(compiler, *args, **more):
        env = THREADS | ({"LD_PRELOAD": LIBOMP} if compiler == "gcc" else {})
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OMPI_CC", compiler)
            job = measure("openmp", *args, flags=["-fopenmp", f"-DBY_{compiler}"], env=env, **more)
        report = job.report()
        if any("without omp-tools.h" in caveat for caveat in report["caveats"]):
            pytest.skip("peerscope was built without OMPT")
        return job, report

    return on_libomp


@pytest.fixture(scope="module", params=["clang", "gcc"])
def alone(request, on_libomp):
    return on_libomp(request.param, 1)


@pytest.mark.parametrize(
    ("phase", "load_balance", "serialisation", "units"),
    [
        ("equal", 1, 1, 1),
        ("uneven", 2 / 3, 1, 3),
        ("serial", 3 / 4, 1, 2),
        ("barrier", 1, 0.5, 2),
        ("critical", 1, 0.5, 2),
        ("lock", 1, 0.5, 2),
        ("tasks", 1, 1, 1),
        ("task creation", 1, 0.5, 2),
        ("taskwait", 1, 0.5, 2),
        ("taskgroup", 1, 0.5, 2),
        ("dependence", 1, 0.5, 2),
        ("readers", 1, 2 / 3, 3),
    ],
)
def test_factors(alone, phase, load_balance, serialisation, units):
    job, report = alone
    check_factors(job, report, phase, load_balance, serialisation, units)
    assert phases_of(report)[phase]["mpi"]["serialisation"] == pytest.approx(1)


def test_every_task_of_a_crowd_runs_once(alone):
    assert alone[0].shown()["crowd"] == [5000 + sum(range(5000))]


def test_hybrid_factors_split_into_mpi_and_openmp(on_libomp):
    job, report = on_libomp("clang", 2, ["hybrid"])
    for phase, factor, mpi, openmp in (
        ("uneven ranks and threads", "load_balance", 3 / 4, 3 / 4),
        ("chain of critical sections", "serialisation", 1 / 2, 1 / 2),
    ):
        found = phases_of(report)[phase]
        parts = [found["mpi"][factor], found["openmp"][factor], found[factor]]
        assert parts == close_to([mpi, openmp, mpi * openmp], job, phase)
    whole = report["efficiency"]
    for factor, part in whole["mpi"].items():
        assert part * whole["openmp"][factor] == pytest.approx(whole[factor])


def test_serial_regions_can_be_left_out(on_libomp):
    job, report = on_libomp("clang", 1, options=["--skip-serial"])
    found = phases_of(report)["serial"]
    figures = [found["load_balance"], found["critical_path_seconds"] / UNIT]
    assert figures == close_to([1, 1], job, "serial")


def test_on_libgomp_the_openmp_factors_are_said_to_be_missing(measure):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMPI_CC", "gcc")
        job = measure("openmp", 1, ["hybrid"], flags=["-fopenmp", "-DBY_gcc"], env=THREADS)
    report = job.report()
    assert "openmp" not in report["efficiency"]
    assert any("OpenMP factors are missing" in caveat for caveat in report["caveats"])
