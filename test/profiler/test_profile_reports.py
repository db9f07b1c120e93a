"""Reports and diffs of profiles written without MPI, from docs/run-folder.md."""

import json
import random
import struct
import zlib
from pathlib import Path

import pytest
from profiles import by_name, counts

from peerscope.cli.main import main

MS = 10**6
FIXTURE = Path(__file__).parent / "format-1"


class Names(dict):
    def __missing__(self, name):
        return self.setdefault(name, len(self))


def snapshot(rank, ranks, names, sections):
    def strings(texts):
        return b"".join(text.encode() + b"\0" for text in texts)

    sections = {1: strings(["node=a", "finalized=1"]), 2: strings(names), **sections}
    body = struct.pack("<Iiiqq", 3, rank, ranks, 0, 1000 * MS)
    for kind, data in sections.items():
        body += struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)
    return b"PEERSNAP" + struct.pack("<III", 1, 20 + len(body), zlib.crc32(body)) + body


def profile(rank, ranks, calls, events=()):
    """`calls` maps (phase, routine) to the milliseconds of each call. A phase lasts 1 s."""
    names, routines, spans = Names(), b"", b""
    for (phase, routine), each in calls.items():
        times = (MS * time for time in (sum(each), min(each), max(each)))
        tally = struct.pack("<5q", len(each), *times, 8 * len(each))
        routines += tally + struct.pack("<II", names[routine], names[phase])
    for phase in dict.fromkeys(["", *(phase for phase, _ in calls)]):
        in_mpi = sum(sum(each) for (where, _), each in calls.items() if where == phase)
        spans += struct.pack("<3qII", 1000 * MS, in_mpi * MS, 1, names[phase], 1)
    checkpoints = b"".join(
        struct.pack("<3q4I", at * MS, at * MS, length * MS, 1, 0, names[""], 0)
        for at, length in events
    )
    return snapshot(rank, ranks, names, {16: routines, 17: spans, 20: checkpoints})


@pytest.fixture
def write(tmp_path_factory):
    def write_run(*snapshots):
        folder = tmp_path_factory.mktemp("run")
        (folder / "job-1").mkdir()
        (folder / "job-1" / "node-a.snap").write_bytes(b"".join(snapshots))
        return folder

    return write_run


@pytest.fixture
def cli(capsys):
    def call(*words, status=0):
        assert main(list(map(str, words))) == status
        printed = capsys.readouterr()
        return (
            json.loads(printed.out) if "json" in words and status < 2 else printed.out + printed.err
        )

    return call


@pytest.mark.parametrize("seed", range(10))
def test_sums_of_random_profiles(write, cli, seed):
    choose = random.Random(seed)
    keys = [(p, r) for p in ("", "a", "a/b", "ab") for r in ("MPI_Send", "MPI_Recv", "MPI_Wait")]
    ranks = [
        {
            key: choose.choices(range(1, 50), k=choose.randint(1, 5))
            for key in choose.sample(keys, choose.randint(1, len(keys)))
        }
        for _ in range(choose.randint(1, 6))
    ]
    snapshots = [profile(rank, len(ranks), calls) for rank, calls in enumerate(ranks)]
    report = cli("report", write(*choose.sample(snapshots, len(ranks))), "--format", "json")

    assert set(counts(report)) == {routine for calls in ranks for _, routine in calls}
    for name, found in by_name(report["routines"]).items():
        of_rank = [[t for (_, r), ts in calls.items() if r == name for t in ts] for calls in ranks]
        every, sums = sum(of_rank, start=[]), list(map(sum, of_rank))  # noqa: RUF017
        assert (found["calls"], found["bytes"]) == (len(every), 8 * len(every))
        times = [found[key] * 1000 for key in ("seconds", "min_seconds", "max_seconds")]
        assert times == pytest.approx([sum(every), min(every), max(every)])
        assert found["over_ranks"]["max_rank"] == sums.index(max(sums))
        assert found["over_ranks"]["min_seconds"] * 1000 == pytest.approx(min(sums))
    for name, found in by_name(report["phases"]).items():
        inside = {"a": {"a", "a/b"}}.get(name, {name})
        seconds = sum(len(inside & {phase for phase, _ in calls}) for calls in ranks)
        assert found["with_nested_seconds"] == pytest.approx(seconds / len(ranks))


def test_a_rank_with_two_files_in_one_checkpoint_is_one_step(write, cli):
    first = profile(0, 2, {}, [(100, 5), (106, 20), (500, 5), (506, 10)])
    report = cli(
        "report", write(first, profile(1, 2, {}, [(106, 22), (506, 30)])), "--format", "json"
    )
    steps = [(one["slowest_rank"], one["seconds"]) for one in report["lifecycle_steps"]]
    assert steps == [(0, pytest.approx(0.025)), (1, pytest.approx(0.030))]


def test_names_of_phases_stay_text(write, cli):
    run = write(profile(0, 1, {("<img src=x>\x1b[2J", "MPI_Send"): [1]}))
    assert "<img src=x>\\x1b[2J" in cli("report", run, "--full")
    page = cli("report", run, "--format", "html")
    assert "&lt;img src=x&gt;" in page and "<img src=x" not in page


def test_diff_decides_by_counts_and_by_times_only_if_asked(write, cli):
    def run(sends, polls):
        return write(profile(0, 1, {("", "MPI_Send"): sends, ("", "MPI_Test"): [1] * polls}))

    before, slower, more = run([100], 3), run([300], 5), run([50, 50], 3)
    (change,) = cli("diff", before, slower, "--format", "json")["routine_times"]["changes"]
    assert change == {"name": "MPI_Send", "before": {"seconds": 0.1}, "after": {"seconds": 0.3}}
    assert "(for information)" in cli("diff", before, slower)
    assert "MPI_Send" in cli("diff", before, slower, "--time-tolerance", 50, status=1)
    assert "are the same" in cli("diff", before, slower, "--time-tolerance", 250)
    (change,) = cli("diff", before, more, "--format", "json", status=1)["routines"]["changes"]
    assert change["after"] == {"calls": 2, "bytes": 16}


@pytest.mark.parametrize(
    ("sections", "fault"),
    [({17: bytes(31)}, "half a row"), ({17: bytes(24) + b"\7" + bytes(7)}, "a name that it lacks")],
)
def test_an_impossible_profile_is_named(write, cli, sections, fault):
    assert fault in cli("report", write(snapshot(0, 1, [""], sections)), status=2)


def test_a_rank_without_a_profile_is_named(write, cli):
    run = write(profile(0, 2, {}))
    assert "No time profile was stored by rank 1" in cli("report", run)
    assert "rank 1 has no time profile" in cli("report", run, "--rank", 1, status=2)
    assert "there is no rank 2" in cli("report", run, "--rank", 2, status=2)


def test_a_stored_run_of_format_1_still_reads(cli):
    """It is of: script init begin p send 10 comment hello end checkpoint checkpointed."""
    report = cli("report", FIXTURE, "--format", "json")
    assert counts(by_name(report["phases"])["p"]) == {"MPI_Send": (1, 10), "MPI_Recv": (1, 10)}
    assert {one["function"] for one in report["call_sites"]} == {"step_with_value"}
    assert [(one["peer"], one["bytes"]) for one in report["call_log"]["calls"]] == [(1, 10)]
    assert [one["event"] for one in report["lifecycle_steps"]] == [
        "init",
        "checkpoint",
        "finalize",
        "exit",
    ]
    for form in ("text", "html"):
        page = cli("report", FIXTURE, "--full", "--format", form)
        for title in (
            "Time by routine",
            "time by phase",
            "Call sites",
            "Call log",
            "Lifecycle",
            "hello",
        ):
            assert title in page
