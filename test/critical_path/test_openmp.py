"""OpenMP on 2 threads, alone and under MPI."""

import ctypes.util

import pytest
from answers import assert_close, factors, parts, phases_of, work_of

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
    "phase",
    [
        *("equal", "uneven", "serial", "barrier", "critical", "lock"),
        *("tasks", "task creation", "taskwait", "taskgroup", "dependence", "readers"),
    ],
)
@pytest.mark.slow("*gcc*")
def test_factors(alone, phase):
    job, report = alone
    assert_close(phases_of(report)[phase], factors(job, phase))
    assert phases_of(report)[phase]["mpi"]["serialisation"] == pytest.approx(1)


@pytest.mark.slow("*gcc*")
def test_every_task_of_a_crowd_runs_once(alone):
    assert alone[0].shown()["crowd"] == [5000 + sum(range(5000))]


def test_hybrid_factors_split_into_mpi_and_openmp(on_libomp):
    job, report = on_libomp("clang", 2, ["hybrid"])
    for phase in ("uneven ranks and threads", "one rank in turn", "chain of critical sections"):
        found = phases_of(report)[phase]
        assert_close(found, factors(job, phase))
        for name, expected in parts(job, phase).items():
            assert_close(found[name], expected)
    whole = report["efficiency"]
    for factor, part in whole["mpi"].items():
        assert part * whole["openmp"][factor] == pytest.approx(whole[factor])


@pytest.mark.slow
def test_serial_regions_can_be_left_out(on_libomp):
    job, report = on_libomp("clang", 1, options=["--skip-serial"])
    in_region = work_of(job, "serial")[0, :, 1]
    expected = {
        "load_balance": in_region.mean() / in_region.max(),
        "critical_path_seconds": in_region.max(),
    }
    assert_close(phases_of(report)["serial"], expected)


def test_on_libgomp_the_openmp_factors_are_said_to_be_missing(measure):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMPI_CC", "gcc")
        job = measure("openmp", 1, ["hybrid"], flags=["-fopenmp", "-DBY_gcc"], env=THREADS)
    report = job.report()
    assert "openmp" not in report["efficiency"]
    assert any("OpenMP factors are missing" in caveat for caveat in report["caveats"])
