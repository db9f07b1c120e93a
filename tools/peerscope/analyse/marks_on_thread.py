"""Put each rank's phases and lifecycle on its first thread, for formats that have only threads."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from peerscope.model.arrays import MAX_COUNT, Ints, rows_of
from peerscope.model.trace import LIFECYCLE, PHASES, Batch, Event, Events, Track, Tracks
from peerscope.wording import counted, duration

_Batches = Callable[[], Iterator[Batch]]
# Its sort, time and region.
_Mark = tuple[int, ...]

_MARKS_AT_ONCE = 10_000


def marks_on_first_thread(tracks: Tracks) -> Tracks:
    """They become regions around its calls. One that begins or ends in a call waits for its end."""
    moves = _Moves(tracks.caveats)
    batches = {track: read for track, read in tracks.batches.items() if track.stream >= 0}
    for rank in {track.rank for track in tracks.batches if track.stream < 0}:
        first, sides = Track(rank, 0), (Track(rank, PHASES), Track(rank, LIFECYCLE))
        marked = [tracks.batches[side] for side in sides if side in tracks.batches]
        batches[first] = partial(_merged, batches.get(first, lambda: iter(())), marked, moves)
    ordered = {track: batches[track] for track in sorted(batches)}
    return replace(tracks, batches=ordered, caveats=moves.caveats)


class _Moves:
    """Keeps a caveat up to date while the tracks are read."""

    def __init__(self, others: Sequence[str]) -> None:
        self.caveats = list(others)
        self._others = len(others)
        self._count = self._longest = 0

    def add(self, delays: Ints) -> None:
        if count := np.count_nonzero(delays > 0):
            self._count += count
            self._longest = max(self._longest, int(delays.max()))
            self.caveats[self._others :] = [
                f"{counted(self._count, 'mark')} of phases and lifecycle events fell in a call of "
                f"thread 0 and had to be moved to its end, by at most "
                f"{duration(self._longest / 1e9)}."
            ]


def _nested(sides: Sequence[_Batches]) -> Iterator[_Mark]:
    """In the order of time. A region that outlasts the one around it ends and begins again."""

    def marks_of(side: _Batches) -> Iterator[_Mark]:
        for events, _ in side():
            yield from rows_of(events.what, events.time, events.region)

    opened: list[int] = []
    latest = -MAX_COUNT
    for what, time, region in heapq.merge(*map(marks_of, sides), key=itemgetter(1)):
        latest = max(latest, time)
        inner = opened[opened.index(region) + 1 :] if what == Event.LEAVE else []
        yield from ((Event.LEAVE, latest, one) for one in reversed(inner))
        yield what, latest, region
        yield from ((Event.ENTER, latest, one) for one in inner)
        if what == Event.ENTER:
            opened.append(region)
        elif what == Event.LEAVE:
            opened.remove(region)


class _Marks:
    def __init__(self, sides: Sequence[_Batches]) -> None:
        self._rest = _nested(sides)
        self._next = next(self._rest, None)

    def are_due(self, time: int) -> bool:
        return self._next is not None and self._next[1] <= time

    def take(self, until: int) -> Events:
        """The next ones up to that time, but not too many."""
        found: list[_Mark] = []
        while self._next and self._next[1] <= until:
            if len(found) >= _MARKS_AT_ONCE and found[-1][0] != Event.UNFINISHED:
                break
            found.append(self._next)
            self._next = next(self._rest, None)
        columns = np.array(found, np.int64).reshape(-1, 3).T
        # The only figure that a mark may have is the 1 of `unfinished`.
        return Events(*columns, *np.ones((7, len(found)), np.int64))


def _merged(thread: _Batches, sides: Sequence[_Batches], moves: _Moves) -> Iterator[Batch]:
    marks = _Marks(sides)
    depth, latest = 0, -MAX_COUNT

    def inserted(batch: Batch, new: Events, places: Ints) -> Batch:
        events = batch.events
        time = np.maximum(new.time, np.append(latest, events.time)[places])
        moves.add(time - new.time)
        both = zip(events.columns(), replace(new, time=time).columns(), strict=True)
        remarks = np.flatnonzero(events.what == Event.REMARK)
        turns = np.searchsorted(remarks, places[new.what == Event.REMARK])
        texts = np.insert(np.array(batch.texts, object), turns, "").tolist()
        return Batch(Events(*(np.insert(old, places, added) for old, added in both)), texts)

    for events, texts in thread():
        steps = (events.what == Event.ENTER) * 1 - (events.what == Event.LEAVE)
        between_calls = np.flatnonzero(np.cumsum(steps) - steps + depth == 0)
        depth += int(steps.sum())
        times = np.maximum.accumulate(events.time[between_calls])
        while len(times) and marks.are_due(times[-1]):
            new = marks.take(int(times[-1]))
            turns = np.searchsorted(times, new.time)
            cut = int(between_calls[turns[-1]])
            head, events = events.take(slice(cut)), events.take(slice(cut, None))
            said = np.count_nonzero(head.what == Event.REMARK)
            batch = inserted(Batch(head, texts[:said]), new, between_calls[turns])
            texts, times = texts[said:], times[turns[-1] :]
            between_calls = between_calls[turns[-1] :] - cut
            latest = int(head.time[-1]) if cut else latest
            yield batch
        latest = int(events.time[-1])
        yield Batch(events, texts)
    while len(new := marks.take(MAX_COUNT)):
        yield inserted(Batch(Events.empty(), []), new, np.zeros(len(new), np.int64))
