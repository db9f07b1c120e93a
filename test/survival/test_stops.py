"""Ranks that a signal stops, and calls that block without polling."""

import json
import signal
import time

import pytest
from watching import Background, kill

from support.nodes import LINK, in_namespaces
from support.openmpi import CM

SLACK = 0.25


def stopped_run(run, ranks):
    """The job, its report while it was stopped, and for how long that was."""
    with Background(run, "takes_turns", 2, options=["--interval", 0.2]) as running:
        running.reach(100)
        victims = [running.processes()[rank] for rank in ranks]
        began = time.monotonic()
        kill(victims, signal.SIGSTOP)
        try:
            running.await_snapshot(
                lambda job: job.breakdown and job.breakdown.of("stopped").max() > 2
            )
            meanwhile = running.so_far.report()
        finally:
            kill(victims, signal.SIGCONT)
        length = time.monotonic() - began
        running.reach(max(running.steps()) + 100)
        return running.finish(), meanwhile, length


@pytest.fixture(scope="module")
def all_stopped(run):
    return stopped_run(run, [0, 1])


def test_a_stop_of_the_whole_job_is_no_part_of_its_run(all_stopped):
    job, _, length = all_stopped
    report = job.report()
    breakdown, uses = report["breakdown"], report["breakdown"]["uses"]
    assert uses["stopped"] == pytest.approx(length, abs=SLACK)
    assert breakdown["job_stopped_seconds"] == pytest.approx(length, abs=SLACK)
    rest = breakdown["seconds"] - uses["start_up"] - uses["shut_down"] - length
    assert report["run_seconds"] == pytest.approx(rest, abs=SLACK)
    assert report["time"]["elapsed_seconds"] == pytest.approx(rest, abs=SLACK)
    lost = sum(one.get("seconds_lost", 0) for one in report["diagnosis"])
    assert lost <= breakdown["seconds"] - length + SLACK
    assert "The whole job was stopped for" in " ".join(job.cli("report").split())


def test_a_job_that_is_stopped_does_not_hang(all_stopped):
    first = all_stopped[1]["diagnosis"][0]
    assert (first["code"], first["ranks"]) == ("incomplete", [0, 1])
    assert "stopped by a signal" in first["evidence"]


@pytest.mark.slow
def test_one_rank_that_is_stopped_makes_the_other_wait(run):
    job, meanwhile, length = stopped_run(run, [1])
    assert [(one["code"], one["ranks"]) for one in meanwhile["diagnosis"][:1]] == [
        ("incomplete", [1])
    ]
    report = job.report()
    waits, stops = (one["uses"]["stopped"] for one in report["breakdown"]["ranks"])
    assert (waits, stops) == pytest.approx((0, length), abs=SLACK)
    assert report["run_seconds"] > report["time"]["ranks"][0]["mpi_seconds"] > length - SLACK
    assert "imbalance" not in [one["code"] for one in report["diagnosis"]]


def test_a_deadlock_of_sends_that_do_not_poll_is_named(run, openmpi):
    def both_wait(job):
        calls = [seen.call for seen in job.unfinished.values()]
        return len(calls) == 2 and all(call and call.seconds > 1.2 for call in calls)

    openmpi.need_components("pml/cm", "mtl/ofi")
    options = {"mca": CM, "wrapper": in_namespaces(["--net"], LINK), "options": ["--interval", 0.2]}
    with Background(run, "sends_first", 2, **options) as running:
        running.await_snapshot(both_wait)
        kill(running.processes())
        found = json.loads(running.result().cli("postmortem", "--format", "json"))
    assert found["deadlocks"] == [{"ranks": [0, 1], "certain": True}]
    calls = [one["last_call"] for one in found["ranks"]]
    assert [(c["routine"], c["peer"], c["tag"]) for c in calls] == [
        ("MPI_Ssend", 1, 3),
        ("MPI_Ssend", 0, 3),
    ]
