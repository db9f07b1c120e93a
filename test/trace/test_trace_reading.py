"""Stored traces, whole and damaged, and made-up ones. None of this needs MPI.

format-1/ is programs/story.c on 2 ranks, the second with its clock an hour ahead.
"""

import argparse
import random
import shutil
import sys
from pathlib import Path

import pytest
from exported import Otf2, Perfetto

from peerscope.analyse import timeline
from peerscope.analyse.clocks import Clock
from peerscope.analyse.replay import Replay
from peerscope.cli.main import main
from peerscope.launch import values
from peerscope.model import trace as model

FIXTURE = Path(__file__).with_name("format-1")
CALL = model.Region("MPI_Call", "point-to-point")
WORLD = model.Communicator(1, [[0, 1]], "world")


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
    assert main(["report", "run"]) == 0
    assert "+3,600.0" in capsys.readouterr().out.replace("+3,599.9", "+3,600.0")
    assert export("otf2", "out") == 2
    assert "peerscope run --trace" in capsys.readouterr().err


def test_without_the_library_the_export_says_what_is_missing(stored, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "_otf2", None)
    monkeypatch.delitem(sys.modules, "peerscope.render.otf2_archive", raising=False)
    assert export("otf2", "out") == 2
    assert "python3-otf2" in capsys.readouterr().err
    assert export("perfetto", "out.json") == 0


def made_up(*calls_of_rank):
    """Each call is (start, end, Details)."""

    def steps(calls):
        for start, end, details in calls:
            yield from ((start, model.Enter(CALL)), (start, details))
            yield from ((end, model.Returned(details)), (end, model.Leave(CALL)))

    tracks = {
        model.Track(rank, 0): lambda calls=calls: steps(calls)
        for rank, calls in enumerate(calls_of_rank)
    }
    return Replay(model.Trace(tracks, set(), []), {0: Clock(), 1: Clock()})


def message(side, peer, **more):
    return model.Details(**{side: model.Envelope(WORLD, peer, 0, 8)}, **more)


def test_a_receive_before_its_send_is_moved_and_takes_its_answer_along():
    replay = made_up(
        [(100, 110, message("send", 1)), (111, 115, message("received", 1))],
        [(0, 40, message("received", 0)), (50, 60, message("send", 0))],
    )
    times = [(type(e), time) for _, time, e in replay if isinstance(e, model.Send | model.Receive)]
    send, receive = model.Send, model.Receive
    assert times == [(send, 100), (receive, 101), (send, 101), (receive, 115)]
    assert (
        "1 of 2 receives had to be moved behind their sends, by at most 61 ns" in replay.notes()[0]
    )


def test_receives_whose_sends_were_not_traced_end_the_wait():
    replay = made_up([(0, 1, message("received", 1))], [(0, 1, message("received", 0))])
    assert [e.arrow for _, _, e in replay if isinstance(e, model.Receive)] == [None, None]
    assert "No send is in the trace for 2 receives." in replay.notes()


def test_an_overtaken_wildcard_is_owned_up_to():
    wildcard = message("wanted", model.ANY, senders=[0, 1], handle=5)
    wait = model.Details(completions=[model.Completion(5, False, 0, 0, 8)])
    replay = made_up(
        [(0, 1, message("send", 1)), (2, 3, message("send", 1))],
        [(4, 5, wildcard), (6, 7, message("received", 0)), (8, 9, wait)],
    )
    assert sum(isinstance(event, model.Receive) for _, _, event in replay) == 2
    assert "1 wildcard receive may be swapped" in replay.notes()[1]


def test_a_thinned_timeline_keeps_every_call_and_all_their_time(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BARS", 100)
    monkeypatch.setattr(timeline, "MOST_ARROWS", 100)
    sends = [(1000 * n, 1000 * n + 300, message("send", 1)) for n in range(2000)]
    receives = [(start, end, message("received", 0)) for start, end, _ in sends]
    thinned = timeline.build_timeline(made_up(sends, receives), with_path=False)
    assert sum(map(len, thinned.lanes.values())) <= 100
    for bars in thinned.lanes.values():
        assert (sum(bar.calls for bar in bars), sum(bar.busy for bar in bars)) == (2000, 600_000)
    assert [one.sent for one in thinned.arrows] == list(range(0, 2_000_000, 32_000))


def test_sizes_and_times_are_read_as_people_type_them():
    assert {values.size(text) for text in ("1.5G", " 1500 mb", "1500000000")} == {"1500000000"}
    assert values.seconds(".5s") == ".5"
    for parse in (values.size, values.seconds):
        for text in ("", "0", "-1", "nan", "1,5", "5 parsecs"):
            with pytest.raises(argparse.ArgumentTypeError):
                parse(text)
