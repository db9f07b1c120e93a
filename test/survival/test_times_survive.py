"""The time profile of a job that is killed."""

import signal
import time

import pytest
from watching import Background, collectors, kill

import peerscope
from support.launch import execute

pytestmark = pytest.mark.slow

STUCK_SECONDS = 0.3


def rows_of(job):
    """{(rank, phase, routine): (calls, seconds, bytes)}"""
    names = job.profile.names if job.profile else ()
    return {
        (rank, names[phase], names[routine]): (calls, total / 1e9, size)
        for rank, routine, phase, calls, total, _, _, size in (
            job.profile.routines.rows() if names else ()
        )
    }


def is_stuck(job):
    return {(0, "stuck", "MPI_Recv"), (0, "stuck", "MPI_Probe")} <= set(rows_of(job))


@pytest.fixture(scope="module")
def start(run, prefix):
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lpeerscope"]

    def start(option="--profile", phases=0):
        options = [option, "--interval", 0.1]
        return Background(run, run.command("timed", flags), 2, [phases], options=options)

    return start


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_the_profile_reaches_up_to_the_kill(start, number):
    began = time.monotonic()
    with start() as running:
        running.await_snapshot(is_stuck)
        time.sleep(STUCK_SECONDS)
        kill(running.processes(), number)
        done = running.result()
    job = peerscope.load(done.run_folder)
    rows = rows_of(job)
    assert [rows[rank, "exchange", "MPI_Sendrecv"][0] for rank in (0, 1)] == [25, 25]
    assert rows[0, "exchange", "MPI_Sendrecv"][2] == 25 * 40
    for routine in ("MPI_Recv", "MPI_Probe"):
        calls, seconds, _ = rows[0, "stuck", routine]
        assert calls == 1
        assert STUCK_SECONDS < seconds < time.monotonic() - began
    in_mpi, outside = done.report()["time"]["ranks"]
    assert min(in_mpi["mpi_seconds"], outside["compute_seconds"]) > STUCK_SECONDS
    assert job.missing == []
    reach = "The time profile of ranks 0-1 reaches up to the end of each process, and covers "
    assert any(caveat.startswith(reach) for caveat in job.caveats)


def test_without_the_collector_it_reaches_up_to_the_last_snapshot(start):
    with start() as running:
        running.await_snapshot(lambda job: is_stuck(job) and len(set(job.profile.spans.rank)) == 2)
        kill([*collectors(running.folder), *running.processes()])
        job = peerscope.load(running.result().run_folder)
    assert is_stuck(job)
    assert "The time profile of ranks 0-1 reaches up to the last snapshot" in " ".join(job.caveats)


def test_what_does_not_survive_is_named(start):
    with start("--critical-path", phases=200) as running:
        running.reach(1)
        kill(running.processes())
        done = running.result()
    job = peerscope.load(done.run_folder)
    assert "stuck" not in job.profile.names
    assert "ranks 0-1 lacks the latest phases or threads" in " ".join(job.caveats)
    refusal = execute([done.peerscope, "waits", "run"], done.folder).stderr
    assert "this run has no waits. No critical path came from ranks 0-1" in refusal
