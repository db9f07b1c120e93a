"""A trace in the JSON Trace Event Format, which ui.perfetto.dev opens.

Each piece of text has a template. A batch's templates are joined, and filled in with one `%`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from peerscope.analyse.replay import Replay
from peerscope.model.arrays import Ints, Mask, count_within, distinct, run_starts
from peerscope.model.trace import COMMENT, FIGURES, Batch, Event, Events, Track

# A call that waits for thousands of messages lists only so many; each still has its arrow.
_LISTED = 32
_ARROW = '"name":"message","cat":"message","id":%d'
# The end of a line for each count of nanoseconds, since `%03d` is slow; and last, of no line.
_TAILS = np.array([*(b"%03d},\n" % rest for rest in range(1000)), b""], object)
_LABELS = {
    Event.SEND: "sent",
    Event.RECEIVE: "received",
    Event.COLLECTIVE_END: "collective",
    Event.ACCESS: "access",
}

# For each piece of text: its template, three numbers, and which of those it takes.
_Parts = tuple[NDArray[np.object_], Ints, Mask]

_json = json.JSONEncoder(separators=(",", ":")).encode


def pieces(replay: Replay, nodes: Sequence[str]) -> Iterator[bytes]:
    """The file, piece by piece. `nodes` has each rank's."""
    yield b'{"displayTimeUnit":"ns","traceEvents":[\n'
    lanes: dict[Track, _Lane] = {}
    # Perfetto takes process 0 for the kernel, and a thread's number as unique among all.
    threads = dict(zip(replay.tracks, count(len(nodes) + 1)))
    for track, batch in replay:
        if track not in lanes:
            lanes[track] = _Lane(replay, f'"pid":{track.rank + 1},"tid":{threads[track]}')
            yield "".join(lanes[track].introduction(track, nodes[track.rank])).encode()
        yield lanes[track].text(batch)
    yield "".join(_notes(replay.notes(), len(nodes) + len(threads) + 1)).encode()
    # The last element takes no comma.
    yield b'{"ph":"M","name":"process_sort_index","pid":1,"args":{"sort_index":0}}\n'
    yield f'],"metadata":{_json({"peerscope": replay.notes()})}}}\n'.encode()


def _notes(notes: Sequence[str], thread: int) -> Iterator[str]:
    """As events at the start of a lane of rank 0: the viewer drops a file's metadata."""
    where = f'"pid":1,"tid":{thread}'
    yield f'{{"ph":"M","name":"thread_name",{where},"args":{{"name":"peerscope: notes"}}}},\n'
    for note in notes:
        yield f'{{"ph":"i","s":"t","name":{_json(note)},"cat":"note",{where},"ts":0}},\n'


def _quoted(text: str) -> str:
    """For a template."""
    return _json(text).replace("%", "%%")


class _Lane:
    def __init__(self, replay: Replay, where: str) -> None:
        self._replay = replay
        self._where = where
        self._time = 0

    def introduction(self, track: Track, node: str) -> Iterator[str]:
        for name, value in (
            ("process_name", {"name": f"rank {track.rank} on {node}"}),
            ("process_sort_index", {"sort_index": track.rank}),
            ("thread_name", {"name": track.name}),
        ):
            yield f'{{"ph":"M","name":"{name}",{self._where},"args":{_json(value)}}},\n'

    def text(self, batch: Batch) -> bytes:
        events, what = batch.events, batch.events.what
        arrow = (what == Event.SEND) | ((what == Event.RECEIVE) & (events.message != 0))
        lines = np.flatnonzero(arrow | (what >= Event.LEAVE))
        leaves = np.flatnonzero(what == Event.LEAVE)
        # A call's arguments are part of the line of its end, and so follow all its arrows.
        details = np.flatnonzero(np.isin(what, [*_LABELS, *FIGURES]))
        ends = leaves[np.searchsorted(leaves, details)]
        turns = count_within(np.diff(run_starts(ends), append=len(ends)))
        details, ends, turns = (column[turns < _LISTED] for column in (details, ends, turns))

        microseconds, rest = np.divmod(self._times(events, lines), 1000)
        parts = [
            self._arguments(events.take(details), turns),
            self._lines(batch, lines, ends, microseconds),
        ]
        templates, numbers, used = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(np.append(ends, lines), kind="stable")
        filling = numbers.take(order, axis=0)[used.take(order, axis=0)].tolist()
        tails = _TAILS[np.append(np.full(len(ends), -1), rest)[order]]
        return b"".join(np.column_stack([templates[order], tails]).ravel().tolist()) % tuple(
            filling
        )

    def _times(self, events: Events, rows: Ints) -> Ints:
        # An end is strictly later, so that no order of ties can put an arrow outside its call.
        later = np.cumsum(events.what[rows] == Event.LEAVE)
        time: Ints = (
            np.maximum.accumulate(np.maximum(events.time[rows] - later, self._time)) + later
        )
        self._time = int(time.max(initial=self._time))
        return time

    def _lines(self, batch: Batch, rows: Ints, with_arguments: Ints, microseconds: Ints) -> _Parts:
        what, region = batch.events.what[rows], batch.events.region[rows]
        continued = np.zeros(len(rows), np.int64)
        continued[np.searchsorted(rows, with_arguments)] = 1
        templates, _ = _templates(self._line, what, region * (what == Event.ENTER), continued)
        for row, text in zip(np.flatnonzero(what == Event.REMARK), batch.texts, strict=True):
            templates[row] = self._line(Event.REMARK, region[row], 0, text).encode()
        numbers = np.column_stack([batch.events.message[rows], microseconds, microseconds])
        used = np.zeros(numbers.shape, np.bool_)
        used[:, 0], used[:, 1] = what < Event.LEAVE, True
        return templates, numbers, used

    def _line(self, what: int, region: int, continued: int, text: str = "") -> str:
        if what == Event.LEAVE:
            start = "}" if continued else '{"ph":"E"'
        elif what < Event.LEAVE:
            start = '{"ph":' + ('"s",' if what == Event.SEND else '"f","bp":"e",') + _ARROW
        else:
            one = self._replay.regions[region]
            name = text if one == COMMENT else one.name
            named = f'"name":{_quoted(name)},"cat":{_quoted(one.kind)}'
            start = '{"ph":"B",' + named
            if what == Event.REMARK:
                start = f'{{"ph":"i","s":"t",{named},"args":{{"text":{_quoted(text)}}}'
        return f'{start},{self._where},"ts":%d.'

    def _arguments(self, events: Events, turns: Ints) -> _Parts:
        what, peer = events.what, events.peer
        message, figure = (what == Event.SEND) | (what == Event.RECEIVE), what >= Event.POLLS
        size = np.where(what == Event.SEND, events.sent, events.received)
        numbers = np.column_stack([peer, np.where(message, events.tag, events.sent), size])
        region = events.region * (what == Event.COLLECTIVE_END)
        has_peer = ~figure & ((peer >= 0) | (what == Event.ACCESS))
        keys = what, turns, events.comm * ~figure, region, has_peer * 1
        templates, counts = _templates(self._argument, *keys)
        # Only the first number and the last are ever left out.
        used = np.column_stack([has_peer, np.ones_like(has_peer), counts - has_peer == 2])
        return templates, numbers, used

    def _argument(self, what: int, turn: int, comm: int, region: int, has_peer: int) -> str:
        start = "," if turn else '{"ph":"E","args":{'
        if what in FIGURES:
            return start + ",".join(f'"{name}":%d' for name in FIGURES[what])
        name = f'"communicator":{_quoted(self._replay.communicators[comm].name)}'
        if what == Event.ACCESS:
            fields = ['"target":%d,"bytes sent":%d,"bytes fetched":%d']
        elif what == Event.COLLECTIVE_END:
            fields = [name, *['"root":%d'] * has_peer, '"bytes sent":%d']
            # What a neighbour collective receives is not recorded.
            if self._replay.regions[region].pattern != "neighbours":
                fields.append('"bytes received":%d')
        else:
            peer = "%d" if has_peer else '"another job"'
            fields = [
                f'"{"to" if what == Event.SEND else "from"}":{peer},"tag":%d,"bytes":%d',
                name,
            ]
        label = f"{_LABELS[what]} {turn + 1}" if turn else _LABELS[what]
        return f'{start}"{label}":{{{",".join(fields)}}}'


def _templates(make: Callable[..., str], *keys: Ints) -> tuple[NDArray[np.object_], Ints]:
    """That of each row, and how many numbers it takes."""
    rows, which = distinct(*keys)
    made = [make(*row).encode() for row in rows]
    counts = np.array([template.replace(b"%%", b"").count(b"%") for template in made], np.int64)
    return np.array(made, object)[which], counts[which]
