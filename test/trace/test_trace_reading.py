"""Stored traces, whole and damaged. None of this needs MPI.

format-1/ is programs/story.c on 2 ranks, the second with its clock an hour ahead.
"""

import argparse
import random
import shutil
import sys
from pathlib import Path

import pytest
from exported import Otf2, Perfetto

import peerscope
from peerscope.cli.main import main
from peerscope.launch import values

FIXTURE = Path(__file__).with_name("format-1")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The trace file of a copy of the fixture, which is run/ in the working folder."""
    shutil.copytree(FIXTURE, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    return next(tmp_path.glob("run/*/*.trace"))


def export(form, output):
    return main(["export", "run", "--format", form, "-o", output])


def test_format_1_is_still_read(stored):
    assert export("otf2", "out/story.otf2") == 0
    archive = Otf2("out/story.otf2")
    assert archive.sent == archive.received == {(0, 1): (45, 9), (1, 0): (10, 1)}
    assert max(time for _, time, _ in archive.events("LEAVE")) < 60 * 10**9


def test_a_cut_or_damaged_file_exports_what_is_whole_and_says_so(stored, capsys):
    whole, chance, arrows = stored.read_bytes(), random.Random(1), set()
    for turn in range(60):
        at = chance.randrange(len(whole) - 100)
        flipped = whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]
        stored.write_bytes(flipped if turn % 2 else whole[:at])
        status, said = export("perfetto", "out.json"), capsys.readouterr().err
        assert "damaged byte" in said or "cut off" in said or "has no trace" in said
        if status == 0:
            arrows.add(len(Perfetto(Path("out.json")).arrows))
    assert {0, 10} <= arrows


def test_a_newer_format_is_named(stored, capsys):
    stored.write_bytes(stored.read_bytes().replace(b"PEERTRAC\1", b"PEERTRAC\2"))
    assert export("perfetto", "out.json") == 2
    assert "format version 2" in capsys.readouterr().err


def test_nothing_is_overwritten(stored, capsys):
    assert [export("otf2", "out"), export("otf2", "out")] == [0, 2]
    assert export("perfetto", str(stored)) == 2
    assert "is an input" in capsys.readouterr().err
    Otf2("out/traces.otf2")


def test_only_the_export_needs_the_bulk(stored, capsys):
    stored.unlink()
    assert main(["report", "run", "--full"]) == 0
    assert "+3,600.0" in capsys.readouterr().out.replace("+3,599.9", "+3,600.0")
    assert export("otf2", "out") == 2
    assert "peerscope run --trace" in capsys.readouterr().err


def test_the_job_has_its_trace_and_opens_it_only_when_asked(stored):
    whole = stored.read_bytes()
    stored.write_bytes(b"PEERTRAC\2" + bytes(99))
    trace = peerscope.load("run").trace
    assert trace.clocks[1].measurements[0].offset == pytest.approx(3600e9, abs=1e8)
    stored.write_bytes(whole)
    assert {track.rank for track in trace.read_tracks().batches} == {0, 1}


def test_without_the_library_the_export_says_what_is_missing(stored, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "_otf2", None)
    monkeypatch.delitem(sys.modules, "peerscope.external.otf2_archive", raising=False)
    assert export("otf2", "out") == 2
    assert "python3-otf2" in capsys.readouterr().err
    assert export("perfetto", "out.json") == 0


def test_sizes_and_times_are_read_as_people_type_them():
    assert {values.size(text) for text in ("1.5G", " 1500 mb", "1500000000")} == {"1500000000"}
    assert values.seconds(".5s") == ".5"
    for parse in (values.size, values.seconds):
        for text in ("", "0", "-1", "nan", "1,5", "5 parsecs"):
            with pytest.raises(argparse.ArgumentTypeError):
                parse(text)
