"""Walk all tracks of a trace side by side, on rank 0's clock, with no receive before its send."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from peerscope.analyse.clocks import Clock
from peerscope.analyse.matching import Channels, Place, Request, Requests, Route, is_wildcard
from peerscope.model.trace import (
    ANY,
    CollectiveBegins,
    Completion,
    Details,
    Envelope,
    Event,
    Progress,
    Receive,
    Returned,
    Send,
    Trace,
    Track,
)
from peerscope.wording import counted, duration, rank_list


class _Walker:
    """One track's place in the walk."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.rank = track.rank
        self.time = -(2**64)
        self.gives_up = False
        # An event; or the route on which it waits for a send; or None to let earlier tracks go.
        self.steps: Iterator[Event | Route | None] = iter(())


class Replay:
    """Iterate once, and then ask for `notes`. Memory does not grow with the number of events."""

    def __init__(self, trace: Trace, clocks: Mapping[int, Clock], ranks: int | None = None) -> None:
        """With `ranks`, only the ranks below it are read."""
        self.messages = self.moved = self.longest_move = self.unmatched = self.overtaken = 0
        self.origin: int | None = None  # rank 0's clock at the first event
        self._trace = trace
        self._clocks = clocks
        self._limit = ranks
        self._serial = count(1)
        self._channels = Channels()
        self._requests: defaultdict[int, Requests] = defaultdict(Requests)
        self._ready: list[tuple[int, int, _Walker]] = []
        self._waiting: dict[Route, list[_Walker]] = {}
        self._threads_left: Counter[int] = Counter()

    def __iter__(self) -> Iterator[tuple[Track, int, Event]]:
        """Times count from the first event. They ascend on each track."""
        for track in self._trace.tracks:
            if track.rank in self._clocks and self._reads(track.rank):
                walker = _Walker(track)
                walker.steps = self._walk(walker)
                self._threads_left[track.rank] += track.stream >= 0
                self._wake(walker)
        while self._ready or self._give_up_one():
            walker = heapq.heappop(self._ready)[2]
            for step in walker.steps:
                if step is None:
                    self._wake(walker)
                    break
                if isinstance(step, Route):
                    self._waiting.setdefault(step, []).append(walker)
                    break
                if self.origin is None:
                    self.origin = walker.time
                yield walker.track, walker.time - self.origin, step
            else:
                self._retire(walker)

    def notes(self) -> list[str]:
        """What was changed, and what is missing or inexact."""
        moved = f"{self.moved:,} of {counted(self.messages, 'receive')} had to be moved"
        longest = f", by at most {duration(self.longest_move / 1e9)}" if self.moved else ""
        notes = [f"After correcting the clocks, {moved} behind their sends{longest}."]
        if cut_off := sorted(self._trace.cut_off):
            notes.append(f"The trace is cut off on {rank_list(cut_off)}: later events are missing.")
        if unplaced := sorted({track.rank for track in self._trace.tracks} - set(self._clocks)):
            notes.append(f"No clock was measured for {rank_list(unplaced)}, which is left out.")
        if self.unmatched:
            notes.append(f"No send is in the trace for {counted(self.unmatched, 'receive')}.")
        if self.overtaken:
            notes.append(
                f"The arrows of {counted(self.overtaken, 'wildcard receive')} may be swapped with "
                "those of later receives of the same sender and tag, which completed first."
            )
        return [*notes, *self._trace.caveats]

    def _reads(self, rank: int) -> bool:
        return self._limit is None or rank < self._limit

    def _wake(self, walker: _Walker) -> None:
        heapq.heappush(self._ready, (walker.time, next(self._serial), walker))

    def _wake_route(self, route: Route) -> None:
        for walker in self._waiting.pop(route, ()):
            self._wake(walker)

    def _retire(self, walker: _Walker) -> None:
        if walker.track.stream >= 0:
            self._threads_left[walker.rank] -= 1
            for route in [route for route in self._waiting if route.source == walker.rank]:
                self._wake_route(route)

    def _give_up_one(self) -> bool:
        """All tracks wait for each other, so the earliest waits for a send that was not traced."""
        if not self._waiting:
            return False
        route = min(self._waiting, key=lambda route: self._waiting[route][0].time)
        self._waiting[route][0].gives_up = True
        self._wake_route(route)
        return True

    def _walk(self, walker: _Walker) -> Iterator[Event | Route | None]:
        corrected, ready = self._clocks[walker.rank].corrected, self._ready
        request, began = None, 0
        for time, step in self._trace.tracks[walker.track]():
            walker.time = max(walker.time, corrected(time))
            if ready and ready[0][0] < walker.time:
                yield None
            if isinstance(step, Details):
                request, began = Request(step), walker.time
                yield from self._call(walker, request)
            elif isinstance(step, Returned):
                assert request is not None
                yield from self._return(walker, request, began)
            else:
                yield step

    def _call(self, walker: _Walker, request: Request) -> Iterator[Event]:
        details, requests = request.details, self._requests[walker.rank]
        if details.handle is None:
            if details.send:
                yield self._send(walker, details.send, None)
            if details.collective:
                yield CollectiveBegins(details.collective)
        elif not details.persistent:
            yield from self._activate(walker, request)
        if details.access:
            yield details.access
        for before, after in details.starts:
            if started := requests.remove(before):
                requests.add(after, started)
                yield from self._activate(walker, started)
        if details.freed is not None:
            # A freed receive keeps its claim, since it still takes a message.
            requests.remove(details.freed)
        if details.cancelled is not None and (doubtful := requests.find(details.cancelled)):
            self._withdraw(doubtful)

    def _activate(self, walker: _Walker, request: Request) -> Iterator[Event]:
        details = request.details
        request.number = next(self._serial)
        request.place = walker.time, request.number
        if details.send:
            yield self._send(walker, details.send, request.number)
        if details.collective:
            yield CollectiveBegins(details.collective._replace(request=request.number))
        if wanted := details.wanted:
            if is_wildcard(wanted):
                self._requests[walker.rank].count_wildcard(+1)
            else:
                request.claim = Route(wanted.peer, walker.rank, wanted.comm, wanted.tag)
                self._channels.claim(request.claim, request.place)
            yield Progress("receive posted", _receiving(request))

    def _withdraw(self, request: Request) -> None:
        if request.claim:
            self._channels.withdraw(request.claim, request.place)
            request.claim = None

    def _send(self, walker: _Walker, envelope: Envelope, request: int | None) -> Send:
        arrow = next(self._serial)
        if self._threads_left.get(envelope.peer):
            route = Route(walker.rank, envelope.peer, envelope.comm, envelope.tag)
            self._channels.send(route, arrow, walker.time)
            self._wake_route(route)
        return Send(envelope, arrow, request)

    def _return(self, walker: _Walker, request: Request, began: int) -> Iterator[Event | Route]:
        details, requests = request.details, self._requests[walker.rank]
        if details.handle is not None:
            probed = None if details.taken is None else requests.remove(details.taken)
            requests.add(details.handle, probed or request)
        elif details.collective:
            yield details.collective
        if details.received:
            yield from self._receive(walker, details.received, (began, next(self._serial)), None)
        done = []
        for completion in details.completions:
            if found := requests.find(completion.handle):
                done.append((found, completion))
                if not found.details.persistent:
                    requests.remove(completion.handle)
        for found, completion in sorted(done, key=lambda pair: pair[0].place):
            if found.number:
                yield from self._complete(walker, found, completion)
                found.number = 0

    def _complete(
        self, walker: _Walker, request: Request, status: Completion
    ) -> Iterator[Event | Route]:
        details = request.details
        if details.send:
            yield Progress("cancelled" if status.cancelled else "send complete", request.number)
        if details.collective:
            yield details.collective._replace(request=request.number)
        if not (wanted := details.wanted):
            return
        self._withdraw(request)
        if status.cancelled:
            yield Progress("cancelled", _receiving(request))
        elif wanted.peer != ANY or 0 <= status.source < len(details.senders):
            peer = details.senders[status.source] if wanted.peer == ANY else wanted.peer
            tag = status.tag if wanted.tag == ANY else wanted.tag
            envelope = Envelope(wanted.comm, peer, tag, status.bytes)
            yield from self._receive(walker, envelope, request.place, request)
        if is_wildcard(wanted):
            self._requests[walker.rank].count_wildcard(-1)

    def _receive(
        self, walker: _Walker, envelope: Envelope, place: Place, request: Request | None
    ) -> Iterator[Event | Route]:
        route = Route(envelope.peer, walker.rank, envelope.comm, envelope.tag)
        while (send := self._channels.receive(route, place)) is None:
            if walker.gives_up or not self._threads_left.get(envelope.peer):
                self.unmatched += self._reads(envelope.peer)
                break
            yield route
        walker.gives_up = False
        self.messages += 1
        wanted = request.details.wanted if request else None
        if self._requests[walker.rank].was_overtaken(route, place) and wanted:
            self.overtaken += is_wildcard(wanted)
        if send and send[1] >= walker.time:
            self.moved += 1
            self.longest_move = max(self.longest_move, send[1] + 1 - walker.time)
            walker.time = send[1] + 1
        yield Receive(envelope, send[0] if send else None, _receiving(request) if request else None)


def _receiving(request: Request) -> int:
    """The receiving half of MPI_Isendrecv needs a number of its own: that of its send's arrow."""
    return request.number + bool(request.details.send)
