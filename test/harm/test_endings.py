"""What runs at exit or in MPI_Abort leaves the heap and blocking locks alone, and still stores."""

import datetime
import re
import subprocess

import pytest

EVERYTHING = ["--all", "--call-sites", "--log-calls", "MPI_Sendrecv"]


def ended(run, ending, **more):
    return run("watched_heap", 1, [ending], options=EVERYTHING, via="env", check=False, **more)


def test_the_program_notices_the_heap_and_locks_in_finalize(run):
    assert {"caught: lock", "caught: free"} <= set(ended(run, "control").stderr.splitlines())


@pytest.mark.parametrize("ending", ["exit", "abort"])
def test_a_sudden_end_needs_no_heap_and_no_blocking_lock(run, ending):
    job = ended(run, ending)
    assert job.status == 7
    assert "caught" not in job.stderr
    report = job.report()
    (sendrecv,) = (one for one in report["routines"] if one["name"] == "MPI_Sendrecv")
    assert (sendrecv["calls"], sendrecv["bytes"]) == (1, 100)
    assert not any("signal handler" in caveat for caveat in report["caveats"])


@pytest.mark.parametrize("hours", [-11, 0, 13])
@pytest.mark.slow
def test_the_exit_is_dated_in_local_time(run, hours):
    job = ended(run, "exit", env={"TZ": f"ZONE{-hours:+d}"})
    printed = datetime.datetime.fromisoformat(re.search(r": (.*) rank 0 exit", job.stderr)[1])
    now = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=hours)))
    assert 0 < (now.replace(tzinfo=None) - printed).total_seconds() < 60


def test_nothing_of_ours_registers_an_exit_handler(prefix):
    libraries = sorted((prefix / "lib" / "peerscope").glob("*.so"))
    assert libraries
    wanted = subprocess.check_output(["nm", "-Dj", "--undefined-only", *libraries], text=True)
    assert "atexit" not in wanted
