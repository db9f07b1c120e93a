"""Walk all tracks of a trace side by side, on rank 0's clock, with no receive before its send.

Only the events that take part in matching pass through Python one by one.
"""

import math
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from heapq import heappop, heappush
from operator import itemgetter

import numpy as np

from peerscope.analyse.matching import Envelope, Messages, Operation, Posted, Requests, Row
from peerscope.model.arrays import Ints
from peerscope.model.clocks import Clock
from peerscope.model.trace import ANY, NONBLOCKING, PERSISTENT, Batch, Event, Events, Track, Tracks
from peerscope.wording import counted, duration, rank_list

_STORED = [*range(Event.START, Event.REQUEST + 1), Event.DONE, Event.DONE_CANCELLED]
_STORED_ONLY = np.isin(np.arange(Event.REMARK + 1), _STORED)
_WIDTH = len(Events.empty().columns())

# A receive to match: its envelope, when it was posted, its row, and whether it is a wildcard.
_Receive = tuple[Envelope, Posted, int, bool]


class _Walker:
    """One track's progress, and what the walk has found out about its present batch."""

    def __init__(self, track: Track, number: int) -> None:
        self.track = track
        self.number = number
        self.time = -(2**63)
        self.gives_up = False
        # A finished batch; or the envelope that it waits for; or None to let earlier tracks go.
        self.steps: Iterator[Batch | Envelope | None] = iter(())
        self.rows = 0
        self.first_id = 0  # each row's message and request have this number plus the row's
        self.added: list[int] = []  # new rows end to end, each with the row it follows for `time`
        self.matches: list[int] = []  # row, message and time of each receive, end to end

    def add(self, what: int, after: int, row: Row, request: int, message: int = 0) -> int:
        """Adds an event with the middle columns of `row`, and returns its position."""
        self.added += (what, after, *row[2:8], request, message)
        return self.rows + len(self.added) // _WIDTH - 1


class Replay:
    """Iterate once, and then ask for `notes`. Memory does not grow with the number of events."""

    def __init__(
        self, tracks: Tracks, clocks: Mapping[int, Clock], ranks: float = math.inf
    ) -> None:
        """With `ranks`, only the ranks below it are read."""
        self.regions, self.communicators = tracks.regions, tracks.communicators
        self.until = math.inf  # lower it, and no batch that starts later is read
        self._received = self._moved = self._longest_move = self._unmatched = self._overtaken = 0
        self._freed_receives = 0
        self._stored = tracks
        self._clocks = clocks
        self._ranks = ranks
        self._next_id = 1
        self._messages = Messages()
        self._requests: defaultdict[int, Requests] = defaultdict(Requests)
        self._ready: list[tuple[int, int, _Walker]] = []
        self._waiting: dict[Envelope, list[_Walker]] = {}
        self._batch_starts: dict[Track, int] = {}  # of the tracks that have not ended
        for number, track in enumerate(tracks.batches):
            walker = _Walker(track, number)
            walker.steps = self._walk(walker)
            # The first step reads the first batch, if there is one, and so finds its time.
            if track.rank in clocks and track.rank < ranks and next(walker.steps, True) is None:
                self._ready.append((walker.time, number, walker))
        self.tracks = [walker.track for _, _, walker in self._ready]
        self._threads_left = Counter(track.rank for track in self.tracks if track.stream >= 0)
        self._ready.sort()
        self._origin = self._ready[0][0] if self._ready else 0

    def __iter__(self) -> Iterator[tuple[Track, Batch]]:
        """Times count from the first event. They ascend on each track."""
        ready, waiting = self._ready, self._waiting
        while ready or self._give_up_one():
            walker = heappop(ready)[2]
            for step in walker.steps:
                if isinstance(step, Batch):
                    yield walker.track, step
                    continue
                if step is None:
                    heappush(ready, (walker.time, walker.number, walker))
                else:
                    waiting.setdefault(step, []).append(walker)
                break
            else:
                self._retire(walker)

    @property
    def complete_before(self) -> int:
        """While iterating: no batch that is still to come has an earlier time."""
        return min(self._batch_starts.values()) - self._origin

    def zero_of(self, rank: int) -> int | None:
        """When a rank's MPI_Init returned, in the time of the batches."""
        if (own := self._stored.zero_of(rank)) is None:
            return None
        return int(self._clocks[rank].corrected(np.array(own))) - self._origin

    def notes(self) -> list[str]:
        """What was changed, and what is missing or inexact."""
        moved = f"{self._moved:,}" if self._moved else "none"
        moved += f" of {counted(self._received, 'receive')} had to be moved"
        longest = f", by at most {duration(self._longest_move / 1e9)}" if self._moved else ""
        notes = []
        if self._received:
            notes.append(f"After correcting the clocks, {moved} behind their sends{longest}.")
        if cut_off := sorted(self._stored.cut_off):
            notes.append(f"The trace is cut off on {rank_list(cut_off)}: later events are missing.")
        if unplaced := sorted({track.rank for track in self._stored.batches} - set(self._clocks)):
            notes.append(f"No clock was measured for {rank_list(unplaced)}, which is left out.")
        if self._unmatched:
            notes.append(f"No send is in the trace for {counted(self._unmatched, 'receive')}.")
        if self._freed_receives:
            notes.append(
                f"The end of {counted(self._freed_receives, 'receive')} is missing, and so is any "
                "arrow: the application freed the request before it completed."
            )
        if self._overtaken:
            notes.append(
                f"The arrows of {counted(self._overtaken, 'wildcard receive')} may be swapped with "
                "those of later receives of the same sender and tag, which completed first."
            )
        return [*notes, *self._stored.caveats]

    def _wake(self, envelope: Envelope) -> None:
        for walker in self._waiting.pop(envelope):
            heappush(self._ready, (walker.time, walker.number, walker))

    def _retire(self, walker: _Walker) -> None:
        del self._batch_starts[walker.track]
        if walker.track.stream >= 0:
            self._threads_left[walker.track.rank] -= 1
            for envelope in [one for one in self._waiting if one[0] == walker.track.rank]:
                self._wake(envelope)

    def _give_up_one(self) -> bool:
        """All tracks wait for each other, so the earliest waits for a send that was not traced."""
        if not self._waiting:
            return False
        envelope = min(self._waiting, key=lambda one: self._waiting[one][0].time)
        self._waiting[envelope][0].gives_up = True
        self._wake(envelope)
        return True

    def _walk(self, walker: _Walker) -> Iterator[Batch | Envelope | None]:
        clock = self._clocks[walker.track.rank]
        for events, texts in self._stored.batches[walker.track]():
            began, time = walker.time, np.maximum(clock.corrected(events.time), walker.time)
            events = replace(events, time=np.maximum.accumulate(time))
            walker.time = self._batch_starts[walker.track] = int(time[0])
            yield None
            if walker.time - self._origin > self.until:
                return
            walker.rows, walker.first_id = len(events), self._next_id
            self._next_id += len(events)
            yield from self._match(walker, events, began)
            events = _matched(walker, events)
            walker.time = int(events.time[-1]) if len(events) else walker.time
            if len(events):
                yield Batch(replace(events, time=events.time - self._origin), texts)

    def _match(self, walker: _Walker, events: Events, began: int) -> Iterator[Envelope | None]:
        """A track runs ahead until it needs a send. Only the threads of one rank keep step."""
        rank, ready, requests = walker.track.rank, self._ready, self._requests[walker.track.rank]
        receive, threaded = self._messages.receive, self._threads_left[rank] > 1
        times, first_id, matches = events.time.data, walker.first_id, walker.matches
        operations: list[Operation] = []  # of the call, until it returns their handle
        done: list[tuple[Posted, Operation, Row]] = []
        receives: Iterator[_Receive] | tuple[_Receive]
        for row in _rows_to_match(events):
            what, time, _, comm, peer, tag, _, _, request, at = row
            before = walker.time
            if time > before:
                walker.time = time
            if threaded and ready and ready[0][0] < walker.time:
                yield None
            if what == Event.SEND and not request:
                self._send((rank, peer, comm, tag), first_id + at, walker.time)
                continue
            if what == Event.RECEIVE:
                entered = times[at - 1] if at else began
                posted = entered if entered > before else before, first_id + at
                receives = (((peer, rank, comm, tag), posted, at, False),)
            elif what == Event.LEAVE:
                receives = self._complete(walker, requests, done, at - 1)
            else:
                if what <= Event.POST:
                    operations.append(Operation(row, request == PERSISTENT))
                    if request == NONBLOCKING:
                        self._start(walker, requests, operations[-1], first_id + at)
                elif what == Event.REQUEST:
                    requests.by_handle[request].append(operations)
                    operations = []
                elif what >= Event.DONE:
                    for one in requests.remove(request, unless_persistent=True):
                        if one.posted:
                            done.append((one.posted, one, row))
                            one.posted = None
                elif what == Event.TAKE:
                    operations = requests.remove(request)
                else:
                    self._start_free_or_cancel(walker, requests, row, int(events.message[at]))
                continue
            for envelope, posted, at, wildcard in receives:
                while (send := receive(envelope, posted)) is None:
                    if walker.gives_up or not self._threads_left.get(envelope[0]):
                        expected = walker.time - self._origin <= self.until
                        self._unmatched += expected and envelope[0] < self._ranks
                        break
                    yield envelope
                walker.gives_up = False
                if requests.wildcards and requests.was_overtaken(envelope, posted):
                    self._overtaken += wildcard
                if send and send[1] >= walker.time:
                    self._moved += 1
                    self._longest_move = max(self._longest_move, send[1] + 1 - walker.time)
                    walker.time = send[1] + 1
                matches += (at, send[0] if send else 0, walker.time)
        self._received += len(matches) // 3
        self._messages.tidy()

    def _send(self, envelope: Envelope, message: int, time: int) -> None:
        if self._threads_left.get(envelope[1]):
            self._messages.sends[envelope].append((message, time))
            if envelope in self._waiting:
                self._wake(envelope)

    def _start(self, walker: _Walker, requests: Requests, one: Operation, number: int) -> None:
        what, _, _, comm, peer, tag, _, _, _, _ = one.row
        one.posted = walker.time, number
        if what == Event.SEND:
            self._send((walker.track.rank, peer, comm, tag), number, walker.time)
        elif what == Event.POST and ANY in (peer, tag):
            requests.wildcards += 1
        elif what == Event.POST:
            one.claim = peer, walker.track.rank, comm, tag
            self._messages.claim(one.claim, one.posted)

    def _start_free_or_cancel(
        self, walker: _Walker, requests: Requests, row: Row, new_handle: int
    ) -> None:
        what, *_, handle, at = row
        if what == Event.FREE:
            # This is the last that anyone sees of a send. A freed receive keeps its claim, since
            # it still takes a message.
            for one in requests.remove(handle):
                if one.posted and one.row[0] == Event.SEND:
                    walker.add(Event.SEND_COMPLETE, at, one.row, one.posted[1])
                elif one.posted and one.row[0] == Event.POST:
                    self._freed_receives += 1
        elif what == Event.CANCEL and handle in requests.by_handle:
            for one in requests.by_handle[handle][0]:
                if one.claim and one.posted:
                    self._messages.withdraw(one.claim, one.posted)
                    one.claim = None
        elif what == Event.START and (started := requests.remove(handle)):
            requests.by_handle[new_handle].append(started)
            for one in started:
                number = walker.first_id + at
                self._start(walker, requests, one, number)
                walker.add(one.row[0], at, one.row, number, number)

    def _complete(
        self,
        walker: _Walker,
        requests: Requests,
        done: list[tuple[Posted, Operation, Row]],
        at: int,
    ) -> Iterator[_Receive]:
        """Empties `done` in the order of posting, in which wildcards take their messages."""
        rank = walker.track.rank
        done.sort(key=itemgetter(0))
        for posted, one, (outcome, _, _, _, source, found_tag, _, size, _, _) in done:
            what, _, region, comm, peer, tag, _, _, _, _ = one.row
            wildcard = what == Event.POST and ANY in (peer, tag)
            if one.claim:
                self._messages.withdraw(one.claim, posted)
                one.claim = None
            if what == Event.COLLECTIVE_BEGIN:
                walker.add(Event.COLLECTIVE_END, at, one.row, posted[1])
            elif outcome == Event.DONE_CANCELLED:
                walker.add(Event.CANCELLED, at, one.row, posted[1])
            elif what == Event.SEND:
                walker.add(Event.SEND_COMPLETE, at, one.row, posted[1])
            else:
                if peer == ANY:
                    peers = self.communicators[comm].peers_of(rank)
                    peer = peers[source] if 0 <= source < len(peers) else ANY
                if peer != ANY:
                    tag = found_tag if tag == ANY else tag
                    row = 0, 0, region, comm, peer, tag, 0, size
                    added = walker.add(Event.RECEIVE, at, row, posted[1])
                    yield (peer, rank, comm, tag), posted, added, wildcard
            if wildcard:
                requests.close_wildcard()
        done.clear()


def _rows_to_match(events: Events) -> Iterator[Row]:
    what = events.what
    chosen = _STORED_ONLY[what] | (what == Event.SEND) | (what == Event.RECEIVE)
    chosen |= (what <= Event.POST) & (events.request != 0)
    chosen[1:] |= (what[1:] == Event.LEAVE) & (what[:-1] >= Event.DONE) & _STORED_ONLY[what[:-1]]
    rows = np.flatnonzero(chosen)
    columns = [column[rows] for column in events.columns()[:-1]]
    return struct.iter_unpack(f"{_WIDTH}q", np.column_stack([*columns, rows]).tobytes())


def _columns(rows: list[int], width: int) -> Ints:
    """Of rows that lie end to end, which NumPy takes far faster than a list of tuples."""
    return np.fromiter(rows, np.int64, len(rows)).reshape(-1, width).T


def _matched(walker: _Walker, stored: Events) -> Events:
    """The batch with what the walker found, which it forgets."""
    rows, operation = np.arange(len(stored)), stored.what <= Event.POST
    kept = ~(_STORED_ONLY[stored.what] | (operation & (stored.request == PERSISTENT)))
    ids = walker.first_id + rows
    stored = replace(stored, request=ids * (operation & (stored.request != 0)), message=ids)
    added = Events(*_columns(walker.added, _WIDTH))
    events = Events.join([stored, replace(added, time=stored.time[added.time])])
    receives, messages, times = _columns(walker.matches, 3)
    events.message[receives], events.time[receives] = messages, times
    walker.added, walker.matches = [], []

    order = np.argsort(np.append(rows, added.time), kind="stable")
    events = events.take(order[np.append(kept, np.ones(len(added), np.bool_))[order]])
    return replace(events, time=np.maximum.accumulate(events.time))
