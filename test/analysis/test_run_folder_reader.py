"""Run folders that are whole, incomplete, damaged or wrong."""

import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from made_up import Comm, MadeUp, write_snapshots

import peerscope
import synthetic
from synthetic import ALL_TO_ALL, GROUPS, OTHER_JOB, RUNNING, STARTED, snapshot


def test_phases_of_one_name_add_up_and_are_part_of_the_totals(cli, report):
    first = MadeUp(2).add(0, 1, 10, phase="solve")
    second = MadeUp(2).add(0, 1, 5, phase="solve")
    final = MadeUp(2).add(0, 1, 100, 3)
    phases = [first.snapshot(0, "solve", seconds=1), second.snapshot(0, "solve")]
    write_snapshots([*phases, final.snapshot(0), final.snapshot(1)])
    shutil.copy("run/job-1/node-alpha.snap", "run/job-1/node-alpha copy.snap")
    assert cli("matrix", "run", "--phase", "solve").out.split()[1:] == ["0,1,15,2"]
    assert report("run")["traffic"]["user"] == {"bytes": 100, "messages": 3}
    assert cli("matrix", "run", "--phase", "slove").refused("'slove'", "'solve'")


def test_missing_and_unfinished_ranks_are_named(report):
    job = MadeUp(4).ring(10)
    early = MadeUp(4).snapshot(1, state=RUNNING)
    found = report(write_snapshots([job.snapshot(0), early, job.snapshot(1, state=RUNNING)]))
    assert found["traffic"]["user"]["bytes"] == 20
    assert not found["job"]["completed"]
    assert [rank["completed"] for rank in found["ranks"]] == [True, False, False, False]
    assert "ranks 2-3" in found["caveats"][0]
    assert "rank 1 did not finish" in found["caveats"][1]


@pytest.mark.parametrize("offset", [0, 8, 12, 16, 24, 60, -1])
def test_a_damaged_snapshot_is_skipped_with_a_caveat(report, offset):
    job = MadeUp(3).ring(10)
    damaged = bytearray(job.snapshot(1))
    damaged[offset] ^= 0x42
    found = report(write_snapshots([job.snapshot(0), damaged, job.snapshot(2)]))
    assert found["traffic"]["user"]["bytes"] == 20
    assert f"{len(damaged)} damaged bytes in node-alpha.snap" in " ".join(found["caveats"])


def test_half_a_snapshot_is_never_used(tmp_path):
    job = MadeUp(2).ring(10)
    for length in range(1, len(job.snapshot(0)), 7):
        write_snapshots([job.snapshot(0)[:length], job.snapshot(1)], tmp_path)
        assert peerscope.load(tmp_path).recorded.tolist() == [False, True]


def test_wrong_contents_under_a_right_checksum_load_or_name_their_fault(cli):
    job = MadeUp(3).ring(10).collective("MPI_Barrier", ALL_TO_ALL, 0)
    dice = random.Random(1)
    statuses = set()
    for _ in range(150):
        data = bytearray(job.snapshot(1))
        data[dice.randrange(20, len(data))] = dice.choice([0, 1, 2, 127, 128, 255])
        struct.pack_into("<I", data, 16, zlib.crc32(data[20:]))
        write_snapshots([job.snapshot(0), data, job.snapshot(2)])
        statuses.add(cli("report", "run").status)
    assert statuses == {0, 2}


def test_a_newer_format_is_refused(cli):
    assert cli("report", MadeUp(1).write(version=2)).refused("version 2", "newer peerscope")
    (MadeUp(1).write() / "run.json").write_text('{"format": 3}')
    assert cli("report", "run").refused("version 3", "newer peerscope")


def test_two_start_times_for_one_rank_are_a_fault(cli):
    job = MadeUp(1)
    write_snapshots([job.snapshot(0), job.snapshot(0, started=STARTED + 1)])
    assert cli("report", "run").refused("rank 0 has two different start times")


def test_too_many_ranks_are_refused(cli):
    assert cli("report", write_snapshots([snapshot(0, 2**31 - 1, [])])).refused("1,048,576")


def test_a_folder_without_a_job_says_so(cli):
    Path("run").mkdir()
    Path("run/run.json").write_text('{"format": 1}')
    assert cli("report", "run").refused("no monitored job")
    assert cli("report", "nothing").refused("nothing: no such")


def test_jobs_are_numbered_in_the_order_they_started(cli, report):
    MadeUp(3).ring(1).write(job="job-a", started=STARTED + 5)
    MadeUp(2).ring(1).write(job="job-b")
    assert [job["ranks"] for job in report("run")["jobs"]] == [2, 3]
    assert "--job" in report("run")["caveats"][0]
    assert report("run", "--job", 2)["traffic"]["user"]["bytes"] == 3
    assert report("run/job-a")["job"]["ranks"] == 3
    assert cli("report", "run", "--job", 3).refused("2 jobs")


def test_traffic_to_other_jobs_is_outside_the_matrix_but_in_the_report(cli, report):
    children = Comm("children", (0,), (-1, -1, -1))
    job = MadeUp(1).add(0, OTHER_JOB - 2, 500, comm=children)
    job.collective("MPI_Allgather", ALL_TO_ALL, 8, comm=children).write()
    assert cli("matrix", "run", "--kind", "user,collective").out.split()[1:] == []
    assert report("run")["traffic_with_other_jobs"] == {
        "user": {"bytes": 500, "messages": 1},
        "collective": {"bytes": 24, "messages": 3},
    }
    assert "other jobs" in cli("report", "run").out


@pytest.mark.parametrize("with_rank_0", [True, False])
def test_a_group_may_be_written_by_its_first_rank_alone(report, with_rank_0):
    job = MadeUp(2).collective("MPI_Allreduce", ALL_TO_ALL, 8)
    data = bytearray(job.snapshot(1))
    struct.pack_into("<I", data, data.index(struct.pack("<II", GROUPS, 24)), 99)
    struct.pack_into("<I", data, 16, zlib.crc32(data[20:]))
    found = report(write_snapshots([data] + [job.snapshot(0)] * with_rank_0))
    assert found["traffic"]["collective"]["bytes"] == 16 * with_rank_0
    assert any("members of MPI_COMM_WORLD" in one for one in found["caveats"]) != with_rank_0


def test_unknown_sections_and_facts_reach_the_model(tmp_path):
    made_up = MadeUp(2).add(1, 0, 1, phase="setup")
    made_up.sections[1, None] = [(70, b"abc"), (70, b"de")]
    made_up.sections[1, "setup"] = [(70, b"f")]
    made_up.facts[0] = ["colour=a=b"]
    job = peerscope.load(made_up.write(tmp_path))
    assert job.totals.sections == {70: {1: [b"abc", b"de"]}}
    assert job.phases["setup"].sections == {70: {1: [b"f"]}}
    assert job.facts[0]["colour"] == ["a=b"]


def test_the_ranks_caveats_are_said_once(report):
    job = MadeUp(3)
    for rank in range(3):
        job.facts[rank] = ["caveat=All."] + ["caveat=Some."] * (rank > 0)
    assert report(job.write())["caveats"] == ["All.", "Some. (ranks 1-2)"]


@pytest.mark.parametrize("is_finalizing", [True, False])
def test_a_rank_that_is_ended_on_its_way_out_of_mpi_has_finished(report, is_finalizing):
    usage = bytearray(synthetic.times(2, 1)[synthetic.USAGE])
    usage[148] = 2 * is_finalizing
    late = {synthetic.FACTS: synthetic.strings(["ended=1"]), synthetic.USAGE: bytes(usage)}
    Path("run/job-1").mkdir(parents=True)
    Path("run/job-1/node-a.snap").write_bytes(
        synthetic.snapshot(0, 2, []) + synthetic.snapshot(1, 2, late.items(), synthetic.RUNNING)
    )
    found = report("run")
    assert found["job"]["completed"] == is_finalizing
    assert [one["code"] for one in found["diagnosis"]] == ["incomplete"] * (not is_finalizing)
