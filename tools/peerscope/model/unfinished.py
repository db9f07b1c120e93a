"""The ranks that have not finished and their last calls, as tables."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from peerscope.model.arrays import Columns, Floats, Ints, Mask, rows_of, run_starts
from peerscope.model.progress import Call, CallFlag, LastSeen
from peerscope.model.tables import UNKNOWN

NO_PEER, NO_TAG = -1, -(2**31)
_RANKS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Arguments(Columns):
    """What calls and requests have in common."""

    flags: Ints
    last_peer: Ints  # a world rank, ANY_SOURCE or NO_PEER; it may be left from an earlier call
    tag: Ints  # or NO_TAG
    communicator: Ints  # a position in `Unfinished.names`, or UNKNOWN
    group: Ints  # likewise in `Record.groups`

    def has(self, flags: int) -> Mask:
        """Any of them."""
        found: Mask = self.flags & int(flags) != 0
        return found

    @property
    def peer(self) -> Ints:
        return np.where(self.has(CallFlag.HAS_PEER), self.last_peer, NO_PEER)


@dataclass(frozen=True, eq=False)
class Calls(Arguments):
    """One row for each thread, in the order of the ranks."""

    rank: Ints
    routine: Ints  # a position in `Unfinished.routines`
    seconds: Floats
    listed: Ints  # how many of its requests are known
    pending_count: Ints


@dataclass(frozen=True, eq=False)
class Ends(Arguments):
    """Of each call in order: the requests that it waits for, or else the call itself."""

    call: Ints


@dataclass(frozen=True, eq=False)
class Sightings(Columns):
    """One row for each rank at its last snapshot, in order. NaN is what is not known."""

    rank: Ints
    seconds: Floats  # since it started MPI
    taken: Floats  # seconds since 1970
    ended: Mask  # the process was gone, so these are its last counts
    interval: Floats  # between snapshots; 0 if none were taken
    mpi_seconds: Floats
    is_stopped: Mask  # by a signal
    process: Ints  # or 0


@dataclass(frozen=True, eq=False)
class Unfinished(Mapping[int, LastSeen]):
    """Work on all ranks takes the tables: a million of them have no room as objects."""

    seen: Sightings = field(default_factory=Sightings.empty)
    calls: Calls = field(default_factory=Calls.empty)
    ends: Ends = field(default_factory=Ends.empty)
    routines: Sequence[str] = ()
    names: Sequence[str] = ()
    _latest: dict[int, dict[int, LastSeen]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.seen)

    def __iter__(self) -> Iterator[int]:
        return (rank for (rank,) in rows_of(self.seen.rank))

    def __getitem__(self, rank: int) -> LastSeen:
        if not len(self):
            raise KeyError(rank)
        if (first := rank - rank % _RANKS_AT_ONCE) not in self._latest:
            self._latest.clear()
            self._latest[first] = dict(self._between(first, first + _RANKS_AT_ONCE))
        return self._latest[first][rank]

    @cached_property
    def chief_rows(self) -> Ints:
        """In `calls`: `LastSeen.call` of each rank that has one."""
        calls, inside = self.calls, self.calls.has(CallFlag.INSIDE)
        if len(starts := run_starts(calls.rank)) == len(calls):
            return starts
        keys = np.where(inside, -calls.seconds, calls.seconds), ~inside, calls.rank
        rows: Ints = np.lexsort(keys)[starts]
        return rows

    @cached_property
    def chief(self) -> Calls:
        return self.calls_at(self.chief_rows)

    def calls_at(self, rows: Ints) -> Calls:
        """The rows must ascend. All of them take no copy."""
        return self.calls if len(rows) == len(self.calls) else self.calls.take(rows)

    def is_of(self, calls: Calls, is_wanted: Callable[[str], bool]) -> Mask:
        """For each call, whether its routine is wanted."""
        found: Mask = np.array(list(map(is_wanted, self.routines)), np.bool_)[calls.routine]
        return found

    def waited(self, ranks: int) -> Floats:
        """By rank: for how long it has been inside its call, or 0."""
        seconds = np.zeros(ranks)
        seconds[self.chief.rank] = self.chief.seconds * self.chief.has(CallFlag.INSIDE)
        return seconds

    def ranks_in(self, routine: str) -> Ints:
        """Those whose call is of it, whether that has returned or not."""
        return self.chief.rank.compress(self.is_of(self.chief, lambda name: name == routine))

    def without_calls(self) -> Ints:
        ranks: Ints = np.setdiff1d(self.seen.rank, self.chief.rank, assume_unique=True)
        return ranks

    def _between(self, first: int, stop: int) -> Iterator[tuple[int, LastSeen]]:
        rows = _within(self.calls.rank, first, stop)
        ends = self.ends.take(_within(self.ends.call, rows.start, rows.stop))
        requests: dict[int, list[Call]] = {}
        for *arguments, call in ends.take(self.calls.listed[ends.call] > 0).rows():
            requests.setdefault(call, []).append(self._call(arguments))
        chief = _within(self.chief.rank, first, stop)
        calls = {
            rank: self._call(
                arguments, self.routines[routine], seconds, requests.get(call, ()), count
            )
            for call, *arguments, rank, routine, seconds, _, count in rows_of(
                self.chief_rows[chief], *self.chief.take(chief).columns()
            )
        }
        seen = self.seen.take(_within(self.seen.rank, first, stop))
        for rank, in_mpi, process in rows_of(seen.rank, seen.mpi_seconds, seen.process):
            known = None if math.isnan(in_mpi) else in_mpi
            yield rank, LastSeen(known, calls.get(rank), process or None)

    def _call(
        self,
        arguments: Sequence[int],
        routine: str = "",
        seconds: float = 0.0,
        pending: Sequence[Call] = (),
        count: int = 0,
    ) -> Call:
        bits, peer, tag, name, _ = arguments
        flags = CallFlag(bits)
        return Call(
            routine,
            flags,
            seconds,
            peer=peer if peer != NO_PEER and CallFlag.HAS_PEER in flags else None,
            tag=None if tag == NO_TAG else tag,
            communicator=None if name == UNKNOWN else self.names[name],
            pending=pending,
            pending_count=count,
        )


def _within(column: Ints, first: int, stop: int) -> slice:
    return slice(*np.searchsorted(column, np.array([first, stop], column.dtype)).tolist())
