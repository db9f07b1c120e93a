"""The ranks that have not finished and their last calls, as tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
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
    """One row for each rank, in order. NaN and 0 are what `LastSeen` has as None."""

    rank: Ints
    seconds: Floats
    taken: Floats
    ended: Mask
    interval: Floats
    mpi_seconds: Floats
    is_stopped: Mask
    process: Ints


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
        rows = self.chief_rows
        return self.calls if len(rows) == len(self.calls) else self.calls.take(rows)

    def waited(self, ranks: int) -> Floats:
        """By rank: for how long it has been inside its call, or 0."""
        seconds = np.zeros(ranks)
        seconds[self.chief.rank] = self.chief.seconds * self.chief.has(CallFlag.INSIDE)
        return seconds

    def ranks_in(self, routine: str) -> Ints:
        """Those whose call is of it, whether that has returned or not."""
        is_it = np.array([one == routine for one in self.routines], np.bool_)
        return self.chief.rank.compress(is_it[self.chief.routine])

    def without_calls(self) -> Ints:
        ranks: Ints = np.setdiff1d(self.seen.rank, self.chief.rank, assume_unique=True)
        return ranks

    def _between(self, first: int, stop: int) -> Iterator[tuple[int, LastSeen]]:
        rows = _within(self.calls.rank, first, stop)
        ends = self.ends.take(_within(self.ends.call, rows.start, rows.stop))
        requests: dict[int, list[Call]] = {}
        for *arguments, call in ends.take(self.calls.listed[ends.call] > 0).rows():
            requests.setdefault(call, []).append(self._call(arguments))
        calls: dict[int, list[Call]] = {}
        for call, row in enumerate(self.calls.take(rows).rows(), rows.start):
            *arguments, rank, routine, seconds, _, count = row
            one = self._call(
                arguments, self.routines[routine], seconds, requests.get(call, ()), count
            )
            calls.setdefault(rank, []).append(one)
        seen = self.seen.take(_within(self.seen.rank, first, stop))
        for rank, age, taken, ended, interval, in_mpi, is_stopped, process in rows_of(
            *seen.columns()
        ):
            times = (None if math.isnan(one) else one for one in (interval, in_mpi))
            yield (
                rank,
                LastSeen(
                    age,
                    taken,
                    ended,
                    next(times),
                    next(times),
                    calls.get(rank, ()),
                    is_stopped,
                    process or None,
                ),
            )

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
