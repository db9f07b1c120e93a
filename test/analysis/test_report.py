"""The report's numbers and findings, and the matrix."""

import os
from pathlib import Path

import pytest
from made_up import Comm, MadeUp

from peerscope import progress
from synthetic import ALL_TO_ALL, INTERNAL, write_stencil

MB = 10**6


def allreduce(job, size, copies):
    """Each rank reduces `size` bytes, and the algorithm sends them `copies` times."""
    job.collective("MPI_Allreduce", ALL_TO_ALL, size)
    return job.ring(size * copies, copies, kind=INTERNAL, cause="MPI_Allreduce")


def test_matrix_selects_by_kind_communicator_and_node(cli):
    job = MadeUp(3, ["a,1", "a,1", "b"]).add(2, 0, 7).add(0, 1, 0, 4).add(1, 2, 9, kind=INTERNAL)
    job.add(2, 1, 5, comm=Comm("pair", (2, 1))).write()

    def rows(*selection):
        return cli("matrix", "run", *selection).out.split()

    assert rows() == ["source,destination,bytes,messages", "0,1,0,4", "2,0,7,1", "2,1,5,1"]
    assert rows("--kind", "internal")[1:] == ["1,2,9,1"]
    assert rows("--comm", "pair")[1:] == ["2,1,5,1"]
    assert rows("--by", "node")[1:] == ['"a,1","a,1",0,4', 'b,"a,1",12,2']
    assert cli("matrix", "run", "--comm", "x").refused("'pair'")
    assert cli("matrix", "run", "--kind", "x").refused("'internal'")


def test_a_cause_shows_what_was_asked_for_and_sent(cli, report):
    job = allreduce(MadeUp(8), 150_000, 3).collective("MPI_Alltoall", ALL_TO_ALL, 10)
    job.ring(70, kind=INTERNAL, cause="MPI_Alltoall").ring(1, kind=INTERNAL, cause="MPI_Comm_dup")
    found = report(job.write())
    assert found["internal_by_cause"] == [
        {"cause": "MPI_Allreduce", "bytes": 3_600_000, "messages": 24, "asked_bytes": 1_200_000},
        {"cause": "MPI_Alltoall", "bytes": 560, "messages": 8, "asked_bytes": 560},
        {"cause": "MPI_Comm_dup", "bytes": 8, "messages": 8},
    ]
    assert found["findings"][0].startswith("MPI_Allreduce: 1.2 MB asked for, 3.6 MB sent")
    assert ["MPI_Allreduce", "1.2", "MB", "3.6", "MB", "24"] in map(
        str.split, cli("report", "run").out.splitlines()
    )


def test_freed_communicators_are_listed_and_the_librarys_own_are_folded(report):
    job = MadeUp(2).add(0, 1, 5, comm=Comm("halo", (0, 1), flags=1))
    for name in ("private 1", "private 2"):
        job.add(0, 1, 50, kind=INTERNAL, comm=Comm(name, (0, 1), flags=2))
    listed = report(job.write())["communicators"]
    assert [(one["name"], one["freed"], one["library"]) for one in listed] == [
        ("halo", True, False),
        ("MPI_COMM_WORLD", False, False),
        ("(Open MPI's own)", False, True),
    ]
    assert listed[2]["traffic"]["internal"] == {"bytes": 100, "messages": 2}


def star(ranks):
    job = MadeUp(ranks)
    for worker in range(1, ranks):
        job.add(worker, 0, 5 * MB)
    return job


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (MadeUp(8).ring(MB).add(2, 5, 90 * MB), "Hot pair: rank 2 sends 90.0 MB to rank 5, 92%"),
        (star(8), "Hot rank: rank 0 sends 0 B and receives 35.0 MB"),
        (MadeUp(2).ring(160_000, 20_000), "Tiny messages: 40,000 of 40,000 user messages"),
        (
            MadeUp(8, ["a", "b"] * 4).ring(10 * MB),
            "Placement: 80.0 MB crosses between the 2 nodes; placing the ranks otherwise would "
            "leave 20.0 MB, 75% less",
        ),
    ],
)
def test_a_remarkable_run_gets_its_one_finding(report, job, expected):
    (finding,) = report(job.write())["findings"]
    assert finding.startswith(expected)


@pytest.mark.parametrize(
    "job",
    [
        MadeUp(1),
        MadeUp(2).add(0, 1, 900 * MB),
        MadeUp(8).ring(50 * MB, 1000),
        MadeUp(8).ring(8, 1).add(2, 5, 9000),
        MadeUp(8).ring(800, 100),
        MadeUp(8).ring(256 * 50_000, 50_000),
        MadeUp(8, ["a"] * 4 + ["b"] * 4).ring(10 * MB),
        allreduce(MadeUp(8), 10 * MB, 2),
        allreduce(MadeUp(8).ring(900 * MB), MB, 3),
    ],
)
def test_an_unremarkable_run_gets_no_finding(report, job):
    assert report(job.write())["findings"] == []


def test_a_stencils_faces_are_not_hot_pairs(report):
    write_stencil(Path("run"), (4, 4, 4))
    assert report("run")["findings"] == []


def test_without_scotch_the_report_says_what_it_did_not_check(cli, report, monkeypatch):
    monkeypatch.setenv("PATH", "")
    MadeUp(8, ["a", "b"] * 4).ring(10 * MB).write()
    assert report("run")["caveats"][0].startswith("Placement was not checked")
    assert cli("place", "run").refused("scotch_gmap")


def test_the_text_fits_a_screen_and_cannot_steer_the_terminal(cli):
    job = allreduce(MadeUp(8), 8, 3)
    for index in range(40):
        name = f"\x1b[2J\n{index}" + "x" * 200
        job.ring(index, comm=Comm(name, job.world.members), phase=name)
    text = cli("report", job.write()).out
    assert len(text.splitlines()) <= 45
    assert max(map(len, text.splitlines())) <= 120
    assert "\x1b" not in text


@pytest.mark.parametrize("command", [["report"], ["matrix"], ["plot"], ["place", "--nodes", "2"]])
def test_no_command_overwrites_its_input(cli, command):
    stored = MadeUp(2).ring(1).write() / "job-1/node-alpha.snap"
    before = stored.read_bytes()
    os.symlink(stored, "link.png")
    assert cli(command[0], "run", *command[1:], "-o", "link.png").refused("is an input")
    assert stored.read_bytes() == before


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal_only(cli, monkeypatch, terminal):
    monkeypatch.setattr(progress, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    shown = cli("report", MadeUp(2).write()).err
    progress.terminal.set(None)
    assert ("analysing: 0%" in shown and shown.endswith("\r\x1b[K")) if terminal else not shown
