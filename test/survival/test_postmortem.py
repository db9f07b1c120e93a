"""postmortem and top, on jobs that really hang."""

import json
import re
import signal
import subprocess

import pytest
from watching import QUICK_END, Background

pytestmark = pytest.mark.slow

PROFILE = ["--profile", "--interval", 0.2]


def stuck(job, ranks):
    calls = [job.unfinished[rank].call if rank in job.unfinished else None for rank in ranks]
    return all(call and call.seconds > 1.2 for call in calls)


@pytest.fixture(scope="module")
def hung(run):
    """What the commands say while the job hangs, and after it is killed."""
    with Background(run, "hangs", 10, options=PROFILE) as running:
        running.reach(1)
        expected = {"MPI_Recv", "MPI_Allreduce", "MPI_Barrier", "MPI_Wait", "MPI_Ssend"}
        running.await_snapshot(
            lambda job: (
                stuck(job, range(10))
                and {seen.call.routine for seen in job.unfinished.values()} == expected
            )
        )
        said = {"hung": running.so_far.cli("postmortem", "--format", "json")}
        said["top"] = running.so_far.cli("top", "--once", "--stalled", 1)
        running.signal_mpirun(signal.SIGTERM)
        job = running.result()
    said["dead"] = job.cli("postmortem", "--format", "json")
    return said | {"text": job.cli("postmortem"), "report": job.report()}


@pytest.mark.parametrize("when", ["hung", "dead"])
def test_cycles_and_absent_ranks_are_named(hung, when):
    found = json.loads(hung[when])
    assert found["deadlocks"] == [
        {"ranks": [0, 2, 1], "certain": True},
        {"ranks": [6, 7], "certain": True},
        {"ranks": [8, 9], "certain": True},
    ]
    assert found["collectives"] == [
        {
            "routine": "MPI_Allreduce",
            "communicator": "solver",
            "inside": [3, 5],
            "absent": [4],
            "never_entered": True,
        }
    ]


def test_the_report_has_each_ranks_last_call_with_world_ranks(hung):
    calls = [rank["last_call"] for rank in hung["report"]["ranks"]]
    lasted = hung["report"]["job"]["seconds"]
    assert all(1.2 < call.pop("seconds") < lasted for call in calls)
    ring = {"routine": "MPI_Recv", "tag": 17, "communicator": "ring", "inside": True}
    assert calls[:3] == [{**ring, "peer": peer} for peer in (2, 0, 1)]
    assert calls[4] == {"routine": "MPI_Barrier", "communicator": "solver", "inside": False}
    request = {"kind": "receive", "peer": 7, "tag": 5, "communicator": "pair"}
    pending = {"pending": [request], "pending_count": 1}
    assert calls[6] == {"routine": "MPI_Wait", "inside": True, **pending}
    assert (calls[8]["routine"], calls[8]["peer"], calls[8]["tag"]) == ("MPI_Ssend", 9, 1)


def test_the_text_groups_like_ranks(hung):
    text = " ".join(hung["text"].split())
    assert "Deadlock in the cycle 0 -> 2 -> 1 -> 0" in text
    assert "Deadlock in the cycle 6 -> 7 -> 6" in text
    assert "Rank 4 never entered the MPI_Allreduce on solver that holds ranks 3, 5." in text
    assert "1-2 in MPI_Recv rank-1 17 ring" in text
    assert "3, 5 in MPI_Allreduce solver" in text


def test_top_shows_stalled_ranks_and_their_share(hung):
    assert "4 after MPI_Barrier" in " ".join(hung["top"].split("Stalled")[1].split())
    assert re.search(r"from \S+% at rank 4 to", hung["top"])


def test_fortran_handles_and_a_rank_in_finalize(run, openmpi):
    openmpi.need_binding("use_mpi")
    with Background(run, "left_waiting", 2, options=PROFILE) as running:
        running.await_snapshot(lambda job: stuck(job, range(2)))
        found = json.loads(running.so_far.cli("postmortem", "--format", "json"))
    call = found["ranks"][0]["last_call"]
    assert (call["peer"], call["tag"], call["communicator"]) == (1, 3, "MPI_COMM_WORLD")
    assert found["findings"] == ["Rank 1 was in MPI_Finalize, and holds up rank 0."]


def test_the_rank_that_aborted_is_named(run):
    job = run("ends", 3, ["abort"], options=["--profile"], env=QUICK_END, check=False)
    assert "MPI_Abort was called by rank 1." in job.cli("postmortem")


def test_a_healthy_job_is_watched_to_its_end_and_never_called_deadlocked(run):
    with Background(run, "ticker", 2, options=["--profile"]) as running:
        running.reach(10)
        command = [run.peerscope, "top", running.folder / "run", "--every", "0.2"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
            lines = []
            for line in top.stdout:
                lines.append(line)
                if sum("into the job" in one for one in lines) == 3:
                    break
            found = json.loads(running.so_far.cli("postmortem", "--format", "json"))
            job = running.finish()
            rest = top.stdout.read()
    assert (job.status, top.returncode, found["deadlocks"]) == (0, 0, [])
    assert "into the job, finished" in rest
    rates = re.findall(r"1 -> 0 +([\d.]+) (k?)B +([\d,.]+)", "".join(lines))
    assert rates
    for sent, kilo, messages in rates:
        # Each message has 1000 bytes, and a step takes 2 ms or more.
        kilobytes = float(sent) / (1 if kilo else 1000)
        assert kilobytes == pytest.approx(float(messages.replace(",", "")), abs=1)
        assert 0 < kilobytes < 1000
