"""Python's functions and lines. PEERSCOPE_TEST_PYTHONS lists further interpreters, with colons."""

import os
import subprocess
import sys

import pytest
from sources import PROGRAMS, by_name, folded, line_of, needs_perf, seconds

SCRIPT = PROGRAMS / "script.py"
PYTHONS = [sys.executable, *filter(None, os.environ.get("PEERSCOPE_TEST_PYTHONS", "").split(":"))]
SPINNING = {"mpi_yield_when_idle": 0}


def minor_of(python):
    return int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info[1])"]))


def assert_has_pythons_frames(job):
    report = job.report()
    top = report["functions"][0]
    assert (top["name"], top["file"], top["line"]) == (
        "größe",
        str(SCRIPT),
        line_of("script.py", "adds"),
    )
    assert top["self_seconds"] == seconds(0.55)
    # A new thread is sampled only once it has been seen busy.
    sampled = by_name(report)["stage"]["seconds"]
    assert sampled > 0.1
    assert sampled + report["sampling"]["unsampled_seconds"] == seconds(0.4)
    assert ("<module>", "main", "__init__", "größe") in folded(job)
    wait = report["mpi_callers"][0]
    assert (wait["function"], wait["line"], wait["most_rank"]) == (
        "meet",
        line_of("script.py", "meets"),
        0,
    )
    [rest] = [one for one in report["blocked"] if one.get("function") == "rest"]
    assert (rest["line"], rest["seconds"]) == (line_of("script.py", "rests"), seconds(0.4))
    return report


@needs_perf
@pytest.mark.parametrize("python", PYTHONS)
def test_each_version_has_its_functions_or_a_caveat(run, libmpi, python):
    job = run([python, SCRIPT, libmpi], mca=SPINNING)
    if 10 <= minor_of(python) <= 14:
        report = assert_has_pythons_frames(job)
        assert (report["mpi_callers"][0]["routine"], report["caveats"]) == ("MPI_Barrier", [])
        assert report["libraries"][0]["kind"] == "Python interpreter"
    else:
        report = job.report()
        assert "_PyEval_EvalFrameDefault" in by_name(report)
        assert ["only for CPython 3.10 to 3.14" in one for one in report["caveats"]] == [True]


@pytest.mark.parametrize("how", ["fail", "kill"])
def test_python_and_blocked_threads_need_no_perf_events(run, libmpi, refusing, how):
    job = run([sys.executable, SCRIPT, libmpi], mca=SPINNING, wrapper=[refusing, "perf", how])
    report = assert_has_pythons_frames(job)
    assert ["kernel.perf_event_paranoid" in one for one in report["caveats"]] == [True]
    assert report["sampling"]["running_code"] is False
