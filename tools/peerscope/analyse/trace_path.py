"""The route of the critical path: the chain with the most time outside MPI.

It follows messages and collectives other than the neighbour ones, on events in the order of time.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from peerscope.model.trace import (
    IN_POLLS,
    ROOT_IS_SELF,
    Collective,
    CollectiveBegins,
    Communicator,
    Enter,
    Event,
    Leave,
    Receive,
    Send,
    Track,
)

_FROM_ROOT = ("MPI_Bcast", "MPI_Scatter", "MPI_Scatterv")
_TO_ROOT = ("MPI_Reduce", "MPI_Gather", "MPI_Gatherv")
_SCANS = ("MPI_Scan", "MPI_Exscan")


class Stretch(NamedTuple):
    track: Track
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Chain:
    useful: int
    last: Stretch
    earlier: "_Chain | None"


@dataclass(slots=True)
class _Thread:
    joined: int  # when the chain came to this thread
    earlier: _Chain | None = None
    useful: int = 0
    depth: int = 0
    left_mpi: int | None = None
    entered: int = 0
    time: int = 0


@dataclass(slots=True)
class _Meeting:
    missing: int
    arrivals: dict[int, _Chain] = field(default_factory=dict)


class PathFinder:
    def __init__(self) -> None:
        self._threads: dict[Track, _Thread] = {}
        self._arrows: dict[int, _Chain] = {}
        self._begun: Counter[tuple[int, Communicator]] = Counter()
        self._meetings: dict[tuple[Communicator, int], _Meeting] = {}
        self._turns: dict[int | Track, int] = {}  # by request, or by track for a blocking call

    def add(self, track: Track, time: int, event: Event) -> None:
        if track.stream < 0:
            return
        thread = self._threads.get(track) or self._threads.setdefault(track, _Thread(time))
        thread.time = time
        if isinstance(event, Enter):
            if thread.depth == 0 and thread.left_mpi is not None:
                thread.useful += time - thread.left_mpi
            thread.depth += 1
            thread.entered = time
        elif isinstance(event, Leave):
            thread.depth -= 1
            thread.left_mpi = time
            if event.figures and IN_POLLS in event.figures:
                thread.useful += time - thread.entered - event.figures[IN_POLLS]
        elif isinstance(event, Send):
            self._arrows[event.arrow] = self._chain(track)
        elif isinstance(event, Receive) and event.arrow is not None:
            self._follow(thread, [self._arrows.pop(event.arrow)])
        elif isinstance(event, CollectiveBegins):
            self._arrive(track, event.collective)
        elif isinstance(event, Collective):
            self._follow(thread, self._depart(track, event))

    def route(self) -> list[Stretch]:
        """In the order of time."""
        chain = max(map(self._chain, self._threads), key=lambda one: one.useful, default=None)
        stretches = []
        while chain is not None:
            stretches.append(chain.last)
            chain = chain.earlier
        return stretches[::-1]

    def _chain(self, track: Track) -> _Chain:
        thread = self._threads[track]
        return _Chain(thread.useful, Stretch(track, thread.joined, thread.time), thread.earlier)

    @staticmethod
    def _follow(thread: _Thread, chains: list[_Chain]) -> None:
        longest = max(chains, key=lambda one: one.useful, default=None)
        if longest is not None and longest.useful > thread.useful:
            thread.useful, thread.earlier, thread.joined = longest.useful, longest, thread.time

    def _arrive(self, track: Track, collective: Collective) -> None:
        comm = collective.comm
        self._begun[track.rank, comm] += 1
        turn = self._turns[collective.request or track] = self._begun[track.rank, comm]
        meeting = self._meetings.setdefault((comm, turn), _Meeting(sum(map(len, comm.groups))))
        meeting.arrivals[track.rank] = self._chain(track)

    def _depart(self, track: Track, collective: Collective) -> list[_Chain]:
        comm, routine, root = collective.comm, collective.routine, collective.root
        key = comm, self._turns.pop(collective.request or track)
        meeting = self._meetings[key]
        meeting.missing -= 1
        if not meeting.missing:
            del self._meetings[key]
        givers = comm.groups[-1] if track.rank in comm.groups[0] else comm.groups[0]
        if routine in _FROM_ROOT:
            givers = [root]
        elif routine in _SCANS:
            givers = givers[: givers.index(track.rank)]
        elif "Neighbor" in routine or (
            routine in _TO_ROOT and root not in (track.rank, ROOT_IS_SELF)
        ):
            givers = []
        return [meeting.arrivals[rank] for rank in givers if rank in meeting.arrivals]
