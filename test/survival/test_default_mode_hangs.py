"""With nothing preloaded, a hung job still has its times and its pending requests."""

import json
import re
import signal

import pytest
from watching import Background, kill

from support.openmpi import PMLS


def all_wait(job):
    calls = [job.unfinished[rank].call for rank in range(3) if rank in job.unfinished]
    return len(calls) == 3 and all(call and call.seconds > 1.2 for call in calls)


@pytest.fixture(scope="module", params=PMLS)
def killed(request, run, openmpi):
    openmpi.need_components(f"pml/{request.param}")
    options = {"options": ["--interval", 0.2], "mca": PMLS[request.param]}
    with Background(run, "waits_for_all", 4, **options) as running:
        running.reach(1)
        running.await_snapshot(all_wait)
        top = running.so_far.cli("top", "--once", "--stalled", 1)
        kill(running.processes(), signal.SIGKILL)
        return running.result(), top


@pytest.mark.slow("*ucx*")
def test_a_deadlock_in_waitall_is_named_from_the_pending_requests(killed):
    job, _ = killed
    found = json.loads(job.cli("postmortem", "--format", "json"))
    assert found["deadlocks"] == [{"ranks": [0, 1], "certain": True}]
    assert "MPI_Waitall for rank 1 (a receive from rank 1 with tag 40)" in found["findings"][0]
    assert re.search(
        r"Rank 3 was (blocked|not waiting) .*, and holds up rank 2", found["findings"][1]
    )


@pytest.mark.slow("*ucx*")
def test_the_diagnosis_is_the_hang_and_run_prints_it(killed):
    job, _ = killed
    assert [(one["code"], one["ranks"]) for one in job.report()["diagnosis"]] == [("hang", [0, 1])]
    assert any("Deadlock in the cycle 0 -> 1 -> 0" in line for line in job.messages)


@pytest.mark.slow("*ucx*")
def test_times_and_set_up_survive_the_kill(killed):
    report = killed[0].report()
    *waiting, asleep = report["time"]["ranks"]
    assert all(1.2 < rank["mpi_seconds"] <= rank["elapsed_seconds"] for rank in waiting)
    assert asleep["compute_seconds"] > 1
    assert all(rank["peak_resident_bytes"] > 1e6 for rank in report["set_up"]["ranks"])


@pytest.mark.slow("*ucx*")
def test_top_shows_the_share_and_the_stalled_calls(killed):
    top = " ".join(killed[1].split())
    assert "at rank 3 to" in top
    assert "in MPI_Waitall" in top.split("Stalled")[1]


def test_a_few_pending_requests_are_found_among_very_many(run):
    def is_counted(job):
        calls = [seen.call for seen in job.unfinished.values()]
        return (
            len(calls) == 2
            and all(one and one.seconds > 1.2 for one in calls)
            and calls[0].pending_count
        )

    with Background(run, "waits_for_many", 2, options=["--interval", 0.2]) as running:
        running.await_snapshot(is_counted)
        found = json.loads(running.so_far.cli("postmortem", "--format", "json"))
    call = found["ranks"][0]["last_call"]
    assert (call["pending_count"], [one["tag"] for one in call["pending"]]) == (3, [7, 7, 7])
    assert found["deadlocks"] == [{"ranks": [0, 1], "certain": True}]
