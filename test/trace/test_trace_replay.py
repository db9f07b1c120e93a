"""Matching, the exports and the timeline on made-up traces. None of this needs MPI."""

import random
import tracemalloc

import _otf2
import made_up_trace as made
import pytest
from exported import Otf2, Perfetto, calls_in
from made_up_trace import ANY, REQUEST, calls, done, handle, post, receive, send

from peerscope.analyse import marks_on_thread, timeline
from peerscope.analyse.replay import Replay
from peerscope.external.otf2_archive import write_archive
from peerscope.model.clocks import Clock
from peerscope.read import trace
from peerscope.render import perfetto

NODES = ["a", "b"]


@pytest.fixture
def replay(tmp_path):
    def of(*streams):
        made.write(tmp_path, *streams)
        return Replay(trace.read_tracks(tmp_path, 2), {0: Clock(), 1: Clock()})

    return of


@pytest.fixture
def exported(replay, tmp_path):
    def of(*streams):
        (tmp_path / "out.json").write_bytes(b"".join(perfetto.pieces(replay(*streams), NODES)))
        return Perfetto(tmp_path / "out.json")

    return of


def ping_pong(count):
    pings = [(10 * n, 10 * n + 1, send(1, n, tag=n)) for n in range(count)]
    pongs = [(10 * n, 10 * n + 5, receive(0, n, tag=n)) for n in range(count)]
    return calls(*pings), calls(*pongs)


def test_a_receive_before_its_send_is_moved_and_takes_its_answer_along(exported):
    found = exported(
        calls((100, 110, send(1)), (111, 115, receive(1))),
        calls((0, 40, receive(0)), (50, 60, send(0))),
    )
    assert [(one.start, one.end) for one in found.named("MPI_Call", 1)] == [(0, 102), (102, 103)]
    assert "1 of 2 receives had to be moved behind their sends, by at most 61 ns" in found.notes[0]


def test_receives_whose_sends_were_not_traced_end_the_wait(exported):
    found = exported(calls((0, 1, receive(1))), calls((0, 1, receive(0))))
    assert (len(found.slices), found.arrows) == (2, [])
    assert "No send is in the trace for 2 receives." in found.notes


def test_an_overtaken_wildcard_is_owned_up_to(exported):
    found = exported(
        calls((0, 1, send(1)), (2, 3, send(1))),
        calls((4, 5, [*post(ANY), REQUEST, handle(5)]), (6, 7, receive(0)), (8, 9, done(0))),
    )
    assert len(found.arrows) == 2
    assert "1 wildcard receive may be swapped" in found.notes[1]


@pytest.mark.parametrize("piece", [7, 2**15])
def test_requests_in_any_order_get_their_messages_wherever_batches_end(
    exported, monkeypatch, piece
):
    monkeypatch.setattr(trace, "_LARGEST_PIECE", piece)
    order = random.Random(1).sample(range(100), 100)
    posts = [(n, n, [*post(0), REQUEST, handle(1)]) for n in range(100)]
    steps = zip(order, [99, *order], strict=False)
    waits = [(200 + n, 200 + n, done(now - last, size=now)) for n, (now, last) in enumerate(steps)]
    sends = [(n, n, send(1, size=n)) for n in range(100)]
    found = exported(calls(*sends), calls(*posts, *waits))
    sizes = [(a.args["sent"]["bytes"], b.args["received"]["bytes"]) for a, b in found.arrows]
    assert sizes == [(size, size) for size in order]


def test_names_and_comments_stay_text(exported):
    remark = '50%s "done"\n'
    found = exported([*calls((0, 1, send(1))), made.COMMENT, 1, *made.text(remark)], [])
    assert found.slices[0].args["sent"]["communicator"] == made.WORLD
    assert [one.name for one in found.instants] == [remark]


@pytest.mark.parametrize(
    "nonsense",
    [
        [31, 1],
        [25, 7, 0, 0],
        [made.ENTER + 1, 1],
        [made.LEAVE, 1],
        calls((1, 2, send(2))),
        [2**64 - 1, 1],
    ],
    ids=["code", "window", "routine", "leave", "peer", "negative"],
)
def test_a_track_ends_at_a_record_that_makes_no_sense(exported, nonsense):
    sends = calls((0, 1, send(1)))
    found = exported([*sends, *nonsense, *sends], calls((0, 9, receive(0)), (9, 9, receive(0))))
    assert len(found.arrows) == 1
    assert "The trace is cut off on rank 0: later events are missing." in found.notes


def test_an_archive_of_many_chunks_is_read_whole_and_from_any_event(replay, tmp_path):
    # One long call fills a chunk at one time; the polls put attributes at every offset.
    many = [number for n in range(40_000) for number in receive(0, n)]
    polls = [
        n for turn in range(30_000) for n in (made.POLLS_BEGIN, 1, 0, made.POLLS_END, 1, turn, 1)
    ]
    write_archive(replay(polls, calls((0, 1, many))), NODES, tmp_path, "out")
    archive = Otf2(tmp_path / "out.otf2")
    assert archive.received == {(0, 1): (sum(range(40_000)), 40_000)}
    assert {time for _, time, _ in archive.events("MPI_RECV")} == {1}
    assert archive.text.count('("polls" <') == 30_000

    reader = _otf2.Reader_Open(str(tmp_path / "out.otf2"))
    _otf2.Reader_SetSerialCollectiveCallbacks(reader)
    events, seen = _otf2.Reader_GetEvtReader(reader, 1), []
    callbacks = _otf2.EvtReaderCallbacks_New()
    _otf2.EvtReaderCallbacks_SetMpiRecvCallback(callbacks, lambda *a: seen.append((a[1], a[-1])))
    _otf2.Reader_RegisterEvtCallbacks(reader, events, callbacks, None)
    _otf2.EvtReader_Seek(events, 35_002)
    _otf2.EvtReader_ReadEvents(events, 1)
    _otf2.Reader_Close(reader)
    assert seen == [(1, 35_000)]


@pytest.mark.parametrize(("piece", "at_once"), [(2**15, 100), (5, 100), (2**15, 1)])
def test_marks_on_a_thread_nest_and_stay_outside_its_calls(tmp_path, monkeypatch, piece, at_once):
    monkeypatch.setattr(trace, "_LARGEST_PIECE", piece)
    monkeypatch.setattr(marks_on_thread, "_MARKS_AT_ONCE", at_once)
    thread = [*calls((10, 20, []), (30, 40, []), (60, 70, [])), made.COMMENT, 5, *made.text("hi")]
    # Phase b begins in the second call, and in a checkpoint from 25 to 50.
    phases = [made.PHASE, 5, *made.text("a"), made.PHASE, 28, *made.text("b"), made.PHASE, 47, 0]
    lifecycle = [made.LIFECYCLE, 25, 25, made.CHECKPOINT, 0, made.LIFECYCLE, 47, 0, made.SUSPEND, 0]
    made.write(tmp_path, thread, phases=phases, lifecycle=lifecycle)
    walk = Replay(
        marks_on_thread.marks_on_first_thread(trace.read_tracks(tmp_path, 1)), {0: Clock()}
    )
    write_archive(walk, ["a"], tmp_path, "out")
    found = calls_in(tmp_path / "out.otf2")[0]
    assert [path for path, _ in found if "MPI" in path] == [
        "a > MPI_Call",
        "a > checkpoint > MPI_Call",
        "b > MPI_Call",
    ]
    assert [(path, one.string) for path, inside in found for one in inside] == [
        ("b > comment", "hi")
    ]
    assert "had to be moved to its end, by at most 7 ns" in walk.notes()[-1]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_events(replay):
    def peak(count):
        walk = replay(*ping_pong(count))
        tracemalloc.start()
        lines = sum(piece.count(b'"ph":"f"') for piece in perfetto.pieces(walk, NODES))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert lines == count
        return most

    assert peak(60_000) < 1.2 * peak(12_000)


@pytest.mark.slow
def test_the_timeline_does_not_hold_the_events(replay, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BARS", 100)
    monkeypatch.setattr(timeline, "MOST_ARROWS", 100)
    monkeypatch.setattr(trace, "_LARGEST_PIECE", 2**12)

    def peak(count):
        walk = replay(*ping_pong(count))
        tracemalloc.start()
        timeline.build_timeline(walk, with_path=False)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20_000) < 1.5 * peak(4_000)


def test_a_thinned_timeline_keeps_every_call_and_all_their_time(replay, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BARS", 100)
    monkeypatch.setattr(timeline, "MOST_ARROWS", 100)
    sends = [(1000 * n, 1000 * n + 300, send(1)) for n in range(2000)]
    receives = [(start, end, receive(0)) for start, end, _ in sends]
    thinned = timeline.build_timeline(replay(calls(*sends), calls(*receives)), with_path=False)
    assert sum(map(len, thinned.lanes.values())) <= 100
    for bars in thinned.lanes.values():
        assert (sum(bar.calls for bar in bars), sum(bar.busy for bar in bars)) == (2000, 600_000)
    assert [one.sent for one in thinned.arrows] == list(range(0, 2_000_000, 32_000))


def test_a_long_timeline_has_the_first_events_and_leaves_the_rest_unread(replay, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 600)
    walk = replay(*ping_pong(20_000))
    first = timeline.build_timeline(walk, with_path=False)
    assert (first.whole, first.end, len(first.arrows)) == (False, 995, 100)
    assert len(walk.notes()) == 1
    assert "20,000" not in walk.notes()[0]
