"""One job with one of everything: programs/story.c."""

import json
import re
import subprocess

import pytest
from exported import calls_in, otf2_of, perfetto_of

COMMENT = 'my turn </script> "é"\n'
NAP = 100_000_000
ROUND = "peerscope: clock synchronisation"


@pytest.fixture(scope="module")
def job(run, prefix):
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lpeerscope"]
    options, env = ["--trace", "--critical-path"], {"PEERSCOPE_MATRIX_LIMIT": 0}
    return run("story", ranks=3, flags=flags, options=options, env=env, via="env", timeout=60)


@pytest.fixture(scope="module")
def trace(job):
    return perfetto_of(job)


@pytest.fixture(scope="module")
def archive(job):
    return otf2_of(job)


def test_each_arrow_joins_the_calls_that_mpi_matched(trace):
    found = [
        (sender.args["sent"]["bytes"], receiver.name, [m["bytes"] for m in receiver.args.values()])
        for sender, receiver in trace.arrows
        if sender.rank == 0
    ]
    assert found == [
        (2, "MPI_Recv", [2]),  # two communicators of one name and one group
        (1, "MPI_Recv", [1]),
        (4, "MPI_Wait", [4]),  # completed out of order, behind a cancelled receive
        (3, "MPI_Wait", [3]),
        (6, "MPI_Recv", [6]),  # a matched probe had taken the first
        (5, "MPI_Wait", [5]),
        (7, "MPI_Waitall", [7, 8]),  # wildcards
        (8, "MPI_Waitall", [7, 8]),
        (9, "MPI_Recv", [9]),
    ]
    assert trace.notes == [
        "After correcting the clocks, none of 11 receives had to be moved behind their sends."
    ]


def test_a_message_has_peer_tag_size_and_communicator(trace):
    first = trace.named("MPI_Send", 0)[0]
    assert first.args == {"sent": {"to": 1, "tag": 0, "bytes": 1, "communicator": "twin"}}


def test_each_thread_has_its_own_lane(trace):
    lanes = [(one.lane, other.lane) for one, other in trace.arrows if one.args["sent"]["tag"] == 9]
    assert lanes == [("thread 1", "thread 1")]


def test_a_run_of_empty_polls_is_one_event(trace):
    assert not trace.named("MPI_Iprobe")
    runs = trace.named("MPI_Iprobe (empty polls)")
    assert [one.args["polls"] for one in runs] == [5000] * 3
    assert all(0 < one.args["nanoseconds in MPI"] < one.end - one.start for one in runs)


def test_comments_and_phases_stand_where_they_happened(trace):
    comments = [one for one in trace.instants if one.name == COMMENT]
    assert [one.rank for one in comments] == [2, 1, 0]
    assert comments[1].start - comments[0].start >= NAP
    for comment in comments:
        (phase,) = trace.named("relay <b>", comment.rank)
        assert phase.lane == "phases"
        assert phase.start < comment.start < phase.end - NAP


def test_the_lifecycle_frames_the_rest(trace):
    calls = [one for one in trace.slices if (one.rank, one.lane) == (1, "thread 0")]
    init, first_round, *_, finalize, last_round = calls
    assert (init.name, finalize.name) == ("MPI_Init_thread", "MPI_Finalize")
    for call, inner in ((init, first_round), (finalize, last_round)):
        assert inner.name == ROUND
        assert call.start <= inner.start < inner.end <= call.end
    (checkpoint,) = trace.named("checkpoint", 1)
    (inside,) = [one for one in trace.named("MPI_Recv", 1) if one.lane == "thread 1"]
    assert checkpoint.start < inside.start < inside.end < checkpoint.end
    assert sum(one.name == "exit" for one in trace.instants) == 3


def test_the_archive_holds_the_user_matrix_and_the_rest(job, archive):
    expected = {(0, 1): (45, 9), (2, 1): (10, 1), (1, 0): (10, 1)}
    assert archive.sent == archive.received == job.traffic("user") == expected
    assert len(archive.events("MPI_REQUEST_CANCELLED")) == 3
    comments = archive.events("PARAMETER_STRING")
    assert [rank for rank, _, rest in comments if COMMENT.strip() in rest] == [2, 1, 0]
    broadcasts = {
        rank: re.search(r"Root: (\d).*Sent: (\d+), Received: (\d+)", rest).groups()
        for rank, _, rest in archive.events("MPI_COLLECTIVE_END")
        if "BCAST" in rest
    }
    assert broadcasts == {0: ("0", "48", "0"), 1: ("0", "0", "48"), 2: ("0", "0", "48")}


def test_in_the_archive_phases_enclose_calls_and_are_no_thread(job, archive):
    assert set(re.findall(r'(?m)^LOCATION .*?Name: "(.*?)"', archive.text)) == {
        "thread 0",
        "thread 1",
    }
    paths = [path for path, _ in calls_in(job.folder / "archive" / "traces.otf2")[2]]
    relay = [path.partition(" > ")[2] for path in paths if path.startswith("relay <b>")]
    assert relay == ["MPI_Barrier", "comment", "MPI_Send", "MPI_Bcast", "MPI_Barrier", ""]
    assert {"matching > MPI_Cancel", "checkpoint", "MPI_Finalize"} <= set(paths)


def test_ranks_that_share_a_clock_measure_nothing(job):
    clocks = job.report()["clocks"]
    assert [(one["rank"], one["offset_seconds"], one["error_seconds"]) for one in clocks] == [
        (rank, 0, 0) for rank in range(3)
    ]


@pytest.mark.slow
def test_the_page_draws_comments_phases_and_the_critical_path(job):
    job.cli("report", "-o", "report.html")
    flags = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={job.folder}/browser", "report.html"]
    done = subprocess.run(command, cwd=job.folder, capture_output=True, text=True, check=True)
    waits = done.stdout[done.stdout.index('<div id="wait-map"') :]
    assert re.search(r'<canvas[^>]* width="\d+"', waits[: waits.index("<script")])
    page = done.stdout[done.stdout.index('<div id="timeline">') :]
    assert re.search(r'<canvas[^>]* width="\d+"', page[: page.index("<script")])
    data = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert [text for _, _, text in data["remarks"]] == [COMMENT] * 3
    assert ["relay <b>", "phase"] in data["regions"]
    assert len(data["arrows"]) == 11
    # Each nap of the relay is on the path, and then the one after the broadcast.
    long = [data["lanes"][at]["rank"] for at, start, end in data["path"] if end - start >= NAP]
    assert "2101" in "".join(map(str, long))
