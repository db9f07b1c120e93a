"""The route of the critical path: the chain with the most time outside MPI.

It follows messages and collectives other than the neighbour ones, on events in the order of time.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from peerscope.model.trace import ROOT_IS_SELF, Communicator, Event, Region, Track


class PathPart(NamedTuple):
    track: Track
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class _Chain:
    useful: int
    last: PathPart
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
class _Collective:
    missing: int
    arrivals: dict[int, _Chain] = field(default_factory=dict)


class PathFinder:
    def __init__(self, regions: Sequence[Region], communicators: Sequence[Communicator]) -> None:
        self._regions = regions
        self._communicators = communicators
        self._threads: dict[Track, _Thread] = {}
        self._arrows: dict[int, _Chain] = {}
        self._begun: Counter[tuple[int, int]] = Counter()
        self._collectives: dict[tuple[int, int], _Collective] = {}
        self._turns: dict[int | Track, int] = {}  # by request, or by track for a blocking call

    def add(self, track: Track, row: Sequence[int]) -> None:
        """A row of a thread's `Events`."""
        what, time, region, comm, root, _, _, in_polls, request, message = row
        thread = self._threads.get(track) or self._threads.setdefault(track, _Thread(time))
        thread.time = time
        if what == Event.ENTER:
            if thread.depth == 0 and thread.left_mpi is not None:
                thread.useful += time - thread.left_mpi
            thread.depth += 1
            thread.entered = time
        elif what == Event.LEAVE:
            thread.depth -= 1
            thread.left_mpi = time
        elif what == Event.POLLS:
            thread.useful += time - thread.entered - in_polls
        elif what == Event.SEND:
            self._arrows[message] = self._chain(track)
        elif what == Event.RECEIVE and message:
            self._follow(thread, [self._arrows.pop(message)])
        elif what == Event.COLLECTIVE_BEGIN:
            self._arrive(track, comm, request)
        elif what == Event.COLLECTIVE_END:
            pattern = self._regions[region].pattern
            self._follow(thread, self._depart(track, comm, request, pattern, root))

    def route(self) -> list[PathPart]:
        """In the order of time."""
        chain = max(map(self._chain, self._threads), key=lambda one: one.useful, default=None)
        parts = []
        while chain is not None:
            parts.append(chain.last)
            chain = chain.earlier
        return parts[::-1]

    def _chain(self, track: Track) -> _Chain:
        thread = self._threads[track]
        return _Chain(thread.useful, PathPart(track, thread.joined, thread.time), thread.earlier)

    @staticmethod
    def _follow(thread: _Thread, chains: list[_Chain]) -> None:
        longest = max(chains, key=lambda one: one.useful, default=None)
        if longest is not None and longest.useful > thread.useful:
            thread.useful, thread.earlier, thread.joined = longest.useful, longest, thread.time

    def _arrive(self, track: Track, comm: int, request: int) -> None:
        self._begun[track.rank, comm] += 1
        turn = self._turns[request or track] = self._begun[track.rank, comm]
        members = sum(map(len, self._communicators[comm].groups))
        collective = self._collectives.setdefault((comm, turn), _Collective(members))
        collective.arrivals[track.rank] = self._chain(track)

    def _depart(
        self, track: Track, comm: int, request: int, pattern: str, root: int
    ) -> list[_Chain]:
        # Another thread may have begun it in the same nanosecond, and so come later in the order.
        key = comm, self._turns.pop(request or track, 0)
        if (collective := self._collectives.get(key)) is None:
            return []
        collective.missing -= 1
        if not collective.missing:
            del self._collectives[key]
        givers = self._communicators[comm].peers_of(track.rank)
        if pattern == "one_to_all":
            givers = [root]
        elif pattern == "scan":
            givers = givers[: givers.index(track.rank)]
        elif pattern == "neighbours" or (
            pattern == "all_to_one" and root not in (track.rank, ROOT_IS_SELF)
        ):
            givers = []
        return [collective.arrivals[rank] for rank in givers if rank in collective.arrivals]
