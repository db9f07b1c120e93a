"""Spools and indexes of each format version open, and lose only what they should never have had."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from spools import INDEX, SPOOL, query

from peerscope.site import folders


@pytest.fixture
def stored(cli, monkeypatch):
    def copy(version):
        shutil.copytree(Path(__file__).with_name("data") / f"spool-{version}", SPOOL)
        SPOOL.chmod(0o755)
        INDEX.parent.mkdir(0o700)
        with closing(sqlite3.connect(INDEX)) as index:
            index.executescript((SPOOL / "index.sql").read_text())

    monkeypatch.setattr(folders, "DAYS_AHEAD", 2)
    return copy


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_spool_and_an_index_still_open(cli, stored, version):
    """Its runs are of test/site/programs/ring.c, and its index has two more jobs, pruned."""
    stored(version)
    runs = [
        cli("report", one, "--format=json").json for one in cli("site", "find", SPOOL).out.split()
    ]
    found = sorted((one["job"]["completed"], one["traffic"]["user"]["bytes"]) for one in runs)
    assert found == [(False, 3000), (True, 3000)]
    groups = cli("site", "report", SPOOL, "--format=json").json["groups"]
    assert [(one["name"], one["jobs"]) for one in groups] == [
        ("uneven", 1),
        ("healthy", 1),
        ("ring", 2),
    ]
    assert (groups[0]["lost_core_hours"], groups[0]["causes"][0]["code"]) == (1.5, "imbalance")
    # The runs that are left give their nodes, and the pruned jobs have none.
    assert cli("site", "report", SPOOL, "--by=node", "--format=json").json["nodes"] == 1


def test_the_first_command_closes_the_days_of_version_1(cli, stored):
    stored(1)
    day = SPOOL / "2026/12/29"
    day.chmod(0o1777)
    cli("site", "index", SPOOL)
    assert day.stat().st_mode & 0o7777 == 0o1733
    assert json.loads((SPOOL / "spool.json").read_text()) == {"format": 2}
    listed = SPOOL.glob("users/*/days/2026-12-29/*")
    assert sorted(one.name for one in listed) == sorted(one.stem for one in day.iterdir())


@pytest.mark.parametrize("name", ["token = 'hunter2'", 'hunter2")', "print $hunter2", "4"])
def test_code_and_arguments_are_cleaned_out_of_version_1(cli, stored, name):
    stored(1)
    sentence = "Rank 0 spent 9 s on files{}. Write or read less often."
    with closing(sqlite3.connect(INDEX)) as index, index:
        index.execute("PRAGMA secure_delete = OFF")
        index.execute("CREATE TABLE gone AS SELECT printf('%.9999c', 'x') || 'hunter2'")
        index.execute("DROP TABLE gone")
        index.execute("UPDATE jobs SET application = ? WHERE id = 1", [name])
        index.execute("UPDATE totals SET name = ? WHERE name = 'uneven'", [name])
        index.execute(
            "INSERT INTO causes VALUES (2, 0, 'file-io', 0, ?)",
            [sentence.format(", mostly on /a. b/hunter2.dat")],
        )
    metrics = cli("site", "report", SPOOL, "--format=prometheus").out
    assert 'peerscope_lost_core_seconds{application="(unknown)"} 5400.0' in metrics
    assert "hunter2" not in metrics
    assert b"hunter2" not in INDEX.read_bytes()
    assert query("SELECT sentence FROM causes WHERE job = 2") == [(sentence.format(""),)]
    assert query("SELECT application FROM jobs WHERE id = 2") == [("healthy",)]
