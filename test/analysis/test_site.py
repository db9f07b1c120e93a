"""The site's index and reports, on spools that the tests write themselves."""

import csv
import io
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import time
import zlib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from spools import HEALTHY, INDEX, KILLED, SPOOL, TODAY, UNEVEN, ago, name, query

import synthetic
from peerscope.site import folders
from synthetic_spool import mixed_jobs

SITE = [sys.executable, "-m", "peerscope", "site"]
IN_SOURCE = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2] / "tools")}


@pytest.fixture
def report(site):
    return lambda *words: site("report", "--format", "json", *words).json


@pytest.fixture
def three(site):
    return [path for job in (UNEVEN, HEALTHY, KILLED) for path in job.write(SPOOL)]


def test_groups_have_the_core_hours_of_their_jobs(three, report):
    uneven, healthy = report()["groups"]
    keys = "jobs", "unfinished_jobs", "core_hours", "mpi_core_hours", "lost_core_hours"
    assert [uneven[key] for key in keys] == pytest.approx([1, 0, 4, 1.5, 1.5])
    assert [healthy[key] for key in keys] == pytest.approx([2, 1, 16 + 64, 4, 0])
    assert (uneven["name"], healthy["name"]) == ("uneven", "healthy")
    assert [(one["code"], one["jobs"]) for one in uneven["causes"]] == [("imbalance", 1)]
    assert [(one["code"], one["jobs"]) for one in healthy["causes"]] == [("incomplete", 1)]
    by_account = report("--by", "account")["groups"]
    assert [(one["name"], one["core_hours"]) for one in by_account] == [
        ("physics", 68),
        ("biology", 16),
    ]


def test_days_can_be_chosen_and_the_trend_has_no_gaps(three, site, report):
    assert [one["core_hours"] for one in report()["trend"]] == [4, 0, 0, 0, 0, 0, 0, 80]
    assert [one["name"] for one in report("--since", ago(3))["groups"]] == ["healthy"]
    assert [one["application"] for one in report("--until", 4)["worst_jobs"]] == ["uneven"]
    assert report("--since", 0)["groups"] == []
    for form in ("text", "html"):
        assert "No job was recorded" in site("report", "--since", 0, "--format", form).out
    assert site("report", "--since", "3/4/2024").refused("YYYY-MM-DD")
    assert site("report", "--since", 1, "--until", 2).refused("is after")


def test_every_grouping_adds_up_to_the_jobs(site, report):
    jobs = [one for one in mixed_jobs(60, ago(1), 55, seed=1) if len(one.useful) < 256]
    for job in jobs:
        job.write(SPOOL)
    hours = sum(len(job.useful) * job.seconds for job in jobs) / 3600
    for by in ("application", "user", "account"):
        found = report("--by", by)
        assert found["period"] == "week"
        for rows in (found["groups"], found["trend"], [found["total"]]):
            assert sum(one["jobs"] for one in rows) == len(jobs)
            assert sum(one["core_hours"] for one in rows) == pytest.approx(hours)
        for rows in (found["groups"], found["worst_jobs"]):
            losses = [one["lost_core_hours"] for one in rows]
            assert losses == sorted(losses, reverse=True)


def test_the_worst_job_leads_to_a_report_with_the_same_diagnosis(three, cli, report):
    worst = report()["worst_jobs"][0]
    own = cli("report", worst["path"], "--format", "json").json
    assert [one["sentence"] for one in worst["causes"]] == own["findings"]


def test_only_what_has_changed_is_read_again(three, site, report):
    assert site("index", "--day", ago(10)).out.startswith("Indexed 1 job,")
    assert site("index").out.startswith("Indexed 2 jobs,")
    assert site("index").out.startswith("Indexed 0 jobs,")
    replace(KILLED, seconds=3600, useful=[3420] * 128).write(SPOOL)
    os.utime(three[-1].parent)
    assert site("index").out.startswith("Indexed 1 job,")
    assert report()["total"]["core_hours"] == 4 + 16 + 128
    assert site("index", "--again").out.startswith("Indexed 3 jobs,")


def test_a_part_is_watched_though_its_folder_does_not_change(site, report):
    part, _ = KILLED.write(SPOOL)
    os.utime(part)
    os.utime(part.parent, (0, 0))
    assert report()["total"]["core_hours"] == 64
    with part.open("ab") as file:
        file.write(b"the remains of older snapshots" + replace(KILLED, seconds=3600).snapshot(0))
    assert report()["total"]["core_hours"] == 128


def test_prune_keeps_the_summaries(three, site, report):
    (three[0].parent / "junk/deeper").mkdir(parents=True)
    Path("outside").mkdir()
    Path("outside/precious").touch()
    (three[0].parent / "junk/link").symlink_to(Path("outside").resolve())
    (three[0].parent / name(7)).symlink_to(Path("outside").resolve())
    assert site("prune", "--older-than", 5).out.startswith("Removed 1 job of")
    assert [path.exists() for path in three] == [False, True, True, True]
    assert not three[0].parent.exists()
    assert site("prune", "--older-than", 0).out.startswith("Removed 2 jobs of")
    assert Path("outside/precious").exists()
    assert site("find").status == 1
    after = report()
    assert (after["total"]["jobs"], after["total"]["core_hours"], after["skipped"]) == (3, 84, 0)
    assert not any("path" in one for one in after["worst_jobs"])
    assert after["worst_jobs"][0]["causes"][0]["code"] == "imbalance"
    # As if the prune had been killed between a job's two files.
    KILLED.write(SPOOL)[0].unlink()
    assert report()["total"]["core_hours"] == 84
    assert site("prune", "--older-than", 0).out.startswith("Removed 1 job of")


def test_find_needs_no_index(three, site):
    assert site("find").out.splitlines() == [str(three[n]) for n in (0, 2, 1)]  # as they ended
    assert site("find", "--batch-id", " 3.batch").out == f"{three[2]}\n"
    assert site("find", "--batch-id", 33).status == 1
    assert site("find", "--batch-id", "../x").refused("not a batch job's number")
    assert site("find", "--user", "no such").refused("no user")
    assert not INDEX.parent.exists()


def test_links_pipes_and_bad_files_are_skipped_and_counted(three, site, report):
    folder, good = three[0].parent, three[0].read_bytes()
    Path("outside").write_bytes(good)
    (folder / name(11)).symlink_to(Path("outside").resolve())
    (folder / name(12)).hardlink_to("outside")
    os.mkfifo(folder / name(13))
    (folder / name(14)).mkdir()
    (folder / name(15)).touch()
    os.truncate(folder / name(15), 2**40)
    (folder / name(16)).write_bytes(good[:-100])
    (folder / name(17)).write_bytes(random.Random(0).randbytes(5000))
    (folder / name(18)).write_bytes(synthetic.snapshot(0, 1, [], seconds=1e9))
    (folder / os.fsdecode(b"\xff\n")).touch()
    # Each header claims the rest of the file, so checking them all takes quadratic time.
    headers = (
        struct.pack("<8sIIIIii16x", b"PEERSNAP", 1, 48 * n, 0, 1, 0, 1)
        for n in range(90_000, 0, -1)
    )
    (folder / name(19)).write_bytes(b"".join(headers))
    members = synthetic.group_run(1, -1, 2**27)
    (folder / name(20)).write_bytes(synthetic.snapshot(0, 1, [(synthetic.GROUPS, members)]))
    for _ in range(2):
        found = report("--time-limit", 1, "--memory-limit", 0.2)
        assert found["total"]["jobs"] == 3
        assert found["skipped_by_reason"] == {
            "a link": 2,
            "not a regular file": 2,
            "too large": 2,
            "damaged": 3,
            "not named like a run": 1,
            "too slow to read": 1,
        }
    assert "Skipped 11 files" in site("report").out


def test_no_change_of_a_run_stops_the_indexer_or_spoils_a_sum(three, report):
    draw = random.Random(0)
    for number in range(100, 250):
        frames = [bytearray(UNEVEN.snapshot(rank)) for rank in range(4)]
        frame = draw.choice(frames)
        for _ in range(3):
            at = draw.randrange(20, 900)
            frame[at : at + 1] = draw.choice([b"\xff", b"\x7f", b"\0", b"\x01"])
        frame[16:20] = struct.pack("<I", zlib.crc32(frame[20:]))
        (three[0].parent / name(number)).write_bytes(b"".join(frames))
    found = report()
    assert found["total"]["jobs"] + found["skipped"] == 153
    assert found["skipped"] > 0
    assert all(0 <= one["lost_core_hours"] <= one["core_hours"] for one in found["groups"])


def test_nothing_that_a_run_names_or_that_lies_beside_it_is_opened(three, report):
    os.mkfifo("trap")
    trap = str(Path("trap").resolve())
    site_row = struct.pack("<QqqqQQIIII", 1, 1, 1, 1, 0, 4096, 0, 1, 2, 0)
    span_row = struct.pack("<qqQII", 1, 1, 1, 0, 1)
    sections = [
        (synthetic.NAMES, synthetic.strings(["MPI_Send", trap, "ab"])),
        (17, span_row),
        (18, site_row),
    ]
    with three[0].open("ab") as file:
        file.write(synthetic.snapshot(0, 4, sections, 3, UNEVEN.started))
    os.mkfifo(three[0].parent / "node-cn000.history")
    script = (
        "import peerscope.read, sys; sys.addaudithook(lambda event, what: event == 'open' and "
        "print(what[0])); assert peerscope.read.load(sys.argv[1]).profile is None"
    )
    opened = subprocess.check_output(
        [sys.executable, "-c", script, three[0]], env=IN_SOURCE, text=True
    )
    assert {one for one in opened.splitlines() if str(Path.cwd()) in one} == {
        str(three[0].resolve())
    }
    assert report()["total"]["jobs"] == 3


@pytest.mark.parametrize(
    "text", ['=cmd|"x",1\\', "@<img src=x onerror=alert(1)>", "-a\nb\x1b\udcff"]
)
def test_names_stay_text(site, report, text):
    replace(UNEVEN, application=text, account=text).write(SPOOL)
    shown = text.replace("\n", r"\n").replace("\x1b", r"\x1b").replace("\udcff", r"\xff")
    assert report()["groups"][0]["name"] == shown
    rows = list(csv.reader(io.StringIO(site("report", "--format", "csv", "--by", "account").out)))
    assert [row[0] for row in rows] == ["name", f"'{shown}"]
    assert "<img" not in site("report", "--format", "html").out
    assert "\x1b" not in site("report").out
    metrics = site("report", "--format", "prometheus").out
    label = shown.replace("\\", "\\\\").replace('"', '\\"')
    assert f'peerscope_lost_core_seconds{{application="{label}"}} 5400.0\n' in metrics
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


def test_the_index_survives_a_kill_and_days_are_indexed_side_by_side(site, report):
    for number in range(90):
        replace(UNEVEN, batch_id=number, day=ago(1 + number % 45)).write(SPOOL)
    site("index", "--day", ago(45))
    with subprocess.Popen([*SITE, "index", SPOOL], env=IN_SOURCE) as indexer:
        while indexer.poll() is None and query("SELECT count(*) FROM jobs") == [(2,)]:
            time.sleep(0.005)
        indexer.send_signal(signal.SIGKILL)
    # As if it had been killed between a day's jobs and their sums.
    query("DELETE FROM totals")
    query("UPDATE days SET is_summed = 0, changed = NULL")
    tasks = [
        subprocess.Popen([*SITE, "index", SPOOL, "--day", day], env=IN_SOURCE) for day in "122"
    ]
    assert [task.wait() for task in tasks] == [0, 0, 0]
    assert query("PRAGMA integrity_check") == [("ok",)]
    total = report()["total"]
    assert (total["jobs"], total["core_hours"]) == (90, 360)


def test_an_index_that_cannot_be_used_gets_a_message(three, site):
    site("index")
    assert (INDEX.stat().st_mode & 0o777, INDEX.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert site("report", "-o", INDEX).refused("not overwritten")
    query("PRAGMA user_version = 4")
    assert site("report").refused("format version 4")
    INDEX.write_bytes(b"damaged" * 1000)
    assert site("prune", "--older-than", 0).refused("backup")
    assert all(path.exists() for path in three)


def test_only_a_spool_of_its_own_is_used(site, cli):
    Path("other").mkdir()
    Path("other/thesis").touch()
    assert cli("site", "prune", "other", "--older-than", 0).refused("not a spool")
    with pytest.raises(Exception, match="holds other files"):
        folders.make_spool(Path("other"))
    SPOOL.chmod(0o777)
    assert site("index").refused("other users can write")


def test_indexing_keeps_the_day_folders_ahead(site, monkeypatch):
    monkeypatch.setattr(folders, "today", lambda: TODAY + timedelta(days=400))
    site("index")
    for days in (400, 402):
        folder = SPOOL / (TODAY + timedelta(days=days)).strftime("%Y/%m/%d")
        assert (folder.stat().st_mode & 0o7777, folder.parent.stat().st_mode & 0o7777) == (
            0o1733,
            0o755,
        )
