"""`site prune` deletes no job that is not in the index."""

import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
from spools import HEALTHY, KILLED, SPOOL, TODAY, UNEVEN, ago, name, query

import synthetic
from peerscope.site import workers
from peerscope.snapshots import each_snapshot, split_snapshots

ROWS = "SELECT uid, application, account, ranks, ending, core_hours, file FROM jobs ORDER BY ranks"


def skipped(site):
    return site("report", "--format", "json").json["skipped_by_reason"]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [(["--memory-limit", 1e-5], "too large"), (["--time-limit", 0.001], "too slow to read")],
)
def test_a_job_beyond_the_limits_keeps_its_owner_ranks_and_core_hours(site, limit, reason):
    wide = replace(HEALTHY, useful=[6840] * 64)
    paths = [*wide.write(SPOOL), *KILLED.write(SPOOL)]
    assert site("prune", "--older-than", 0, *limit).out.startswith("Removed 2 jobs")
    assert not any(path.exists() for path in paths)
    assert query(ROWS) == [
        (os.geteuid(), "healthy", "biology", 64, "finished", 128, None),
        (os.geteuid(), "healthy", "physics", 128, "killed", 64, None),
    ]
    total = site("report", "--format", "json").json["total"]
    assert (total["core_hours"], total["partial_jobs"], skipped(site)) == (192, 2, {reason: 3})


def test_a_higher_limit_gives_such_a_job_its_diagnosis(site):
    replace(UNEVEN, useful=[3600] + [1800] * 63).write(SPOOL)
    site("index", "--memory-limit", 1e-5)
    site("index", "--again")
    assert (query("SELECT code FROM causes"), skipped(site)) == ([("imbalance",)], {})
    site("index", "--again", "--memory-limit", 1e-5)
    assert query("SELECT code FROM causes") == [("imbalance",)]


def test_a_job_with_more_ranks_than_a_report_takes_is_counted(site):
    facts = [(synthetic.FACTS, synthetic.strings(["node=a"]))]
    frames = [synthetic.snapshot(rank, 2**30, facts, seconds=1800) for rank in range(6)]
    UNEVEN.write(SPOOL, b"".join(frames))
    site("prune", "--older-than", 0)
    assert query("SELECT ranks, core_hours FROM jobs") == [(2**30, 3)]


def test_a_fault_of_the_analysis_does_not_cost_a_job_its_core_hours(site, monkeypatch):
    monkeypatch.setattr(workers, "summarise", lambda job: job.ranks / 0)
    UNEVEN.write(SPOOL)
    site("prune", "--older-than", 0)
    assert (query("SELECT core_hours FROM jobs"), skipped(site)) == ([(4,)], {"not analysed": 1})


def test_a_damaged_job_is_counted_for_good(site):
    [path] = UNEVEN.write(SPOOL, b"damaged")
    for _ in range(2):
        assert site("prune", "--older-than", 0).status == 0
        assert (path.parent.exists(), skipped(site)) == (False, {"damaged": 1})


def test_what_may_yet_be_read_stays(site):
    [newer] = UNEVEN.write(SPOOL, synthetic.snapshot(0, 1, [], version=2))
    [linked] = HEALTHY.write(SPOOL)
    Path("backup").hardlink_to(linked)
    done = site("prune", "--older-than", 0)
    assert (done.status, "2 old files" in done.err) == (2, True)
    assert (newer.exists(), linked.exists()) == (True, True)
    Path("backup").unlink()
    os.utime(linked.parent)
    site("prune", "--older-than", 0)
    assert (linked.exists(), query("SELECT core_hours FROM jobs")) == (False, [(16,)])


def test_a_job_that_writes_again_after_it_was_pruned_is_read_again(site):
    KILLED.write(SPOOL)
    site("prune", "--older-than", 0)
    replace(KILLED, killed=False, seconds=3600).write(SPOOL)
    site("prune", "--older-than", 0)
    assert query("SELECT ending, core_hours FROM jobs") == [("finished", 128)]


def test_a_running_job_that_is_too_large_is_not_pruned(site):
    for path in replace(KILLED, day=TODAY).write(SPOOL):
        os.utime(path)
    assert site("prune", "--older-than", 0, "--memory-limit", 1e-5).out.startswith("Removed 0")


def test_the_name_of_a_jobs_file_stays_out_of_the_index(site, cli):
    run = Path(__file__).with_name("data") / "diagnosis/file-io.small-writes.0"
    [path] = UNEVEN.write(SPOOL, next(run.glob("*/*.snap")).read_bytes())
    assert "planted.dat" in cli("report", path).out
    site("index")
    [(sentence,)] = query("SELECT sentence FROM causes WHERE code = 'file-io'")
    assert "planted.dat" not in sentence


def test_notes_of_unrecorded_jobs_are_told_and_then_pruned(site):
    notes = SPOOL / "unrecorded"
    for number, (day, code) in enumerate(
        [(0, "openmpi-4.1.5"), (1, "openmpi-4.1.5"), (0, "not-written-122"), (9, "not-loaded")]
    ):
        (notes / f"{ago(day)}.{number:016x}.{code}").touch()
    (notes / f"{TODAY}.{0:016x}.openmpi-run this as root").touch()
    (notes / name(1)).mkdir()
    said = site("report", "--format", "json", "--since", 2).json["not_recorded"]
    assert [one.split(". ")[0] for one in said] == [
        f"2 jobs were not recorded, last on {TODAY}: Open MPI was 4.1.5, which peerscope was not "
        "built for",
        f"1 job was not recorded, last on {TODAY}: the collector could not write to the spool: "
        "Disk quota exceeded.",
    ]
    assert "the loader refused" in site("report").out
    assert "peerscope_recording_faults 3\n" in site("report", "--format", "prometheus").out
    assert site("prune", "--older-than", 5).err.splitlines() == [f"peerscope: {s}" for s in said]
    assert len(list(notes.iterdir())) == 4


@pytest.mark.parametrize("seed", range(20))
def test_reading_piece_by_piece_finds_the_same_snapshots(tmp_path, seed):
    draw = random.Random(seed)
    with (tmp_path / "file").open("w+b") as file:
        for rank in range(30):
            frame = KILLED.snapshot(rank)
            file.write(frame[: draw.choice([len(frame), len(frame), draw.randrange(len(frame))])])
            file.seek(draw.choice([0, 0, 3, 65_530, 300_000]), os.SEEK_CUR)
        file.flush()
        found = [one.rank for one in each_snapshot(tmp_path, file)]
    expected = split_snapshots(tmp_path, (tmp_path / "file").read_bytes())[0]
    assert found == [one.rank for one in expected] != []
