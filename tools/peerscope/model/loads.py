"""What each rank sends and receives: sums that stand in for the pairs, which may be too many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peerscope.model.arrays import Floats, Ints, float_sums, run_starts, sum_by
from peerscope.model.traffic import Pairs, Traffic

SENT, RECEIVED = ENDS = range(2)
BYTES, MESSAGES = range(2)
# How far a message goes.
ITSELF, WITHIN_NODE, BETWEEN_NODES = REACHES = range(3)

_TOP_PAIRS = 20


class Part(NamedTuple):
    """What some pairs add to `Loads.table`."""

    cells: Sequence[tuple[Ints, Floats, Floats]]  # for each end: places, bytes and messages
    totals: Ints

    @classmethod
    def of(cls, pairs: Pairs, node_of_rank: Ints) -> "Part":
        """The pairs need not be merged."""
        ranks, counts = len(node_of_rank), (pairs.bytes, pairs.messages)
        source, destination = pairs.source.astype(np.int64), pairs.destination.astype(np.int64)
        reach = (source != destination).view(np.int8) + (
            node_of_rank[source] != node_of_rank[destination]
        )
        first, count = int(source.min(initial=ranks)), len(REACHES)
        cell = (source - first) * count + reach
        size, messages = (sum_by(cell, one, 0) for one in counts)
        filled = np.flatnonzero(size | messages)
        size, messages, of_cell = size[filled], messages[filled], filled % count
        sent = of_cell * ranks + filled // count + first, size.astype(float), messages.astype(float)
        received = _sums(reach.astype(np.int64) * ranks + destination, count * ranks, *counts)
        return cls(
            [sent, received], np.array([sum_by(of_cell, one, count) for one in (size, messages)])
        )


@dataclass(eq=False)
class Loads:
    table: Floats  # by end, bytes or messages, reach and rank
    totals: Ints  # exact: by bytes or messages, and reach

    @classmethod
    def empty(cls, ranks: int) -> "Loads":
        return cls(np.zeros((2, 2, len(REACHES), ranks)), np.zeros((2, len(REACHES)), np.int64))

    @classmethod
    def of(cls, traffic: Traffic, node_of_rank: Ints) -> "Loads":
        """Of its single pairs."""
        loads = cls.empty(traffic.size)
        for part in traffic.each_part(lambda pairs: Part.of(pairs, node_of_rank)):
            loads.add(part)
        return loads

    def add(self, part: Part) -> None:
        for of_end, (places, *counts) in zip(self.table, part.cells, strict=True):
            for of_value, sums in zip(of_end, counts, strict=True):
                of_value.reshape(-1)[places] += sums
        self.totals += part.totals

    def by_rank(self, end: int, value: int, reaches: Iterable[int] = REACHES) -> Floats:
        return sum((self.table[end, value, one] for one in reaches), np.zeros(self.table.shape[-1]))


class Found(NamedTuple):
    own: Part
    internal: Part
    top: Pairs
    own_top: Pairs


class Sent:
    """Of all that really travelled, and of the part that the application itself sent."""

    def __init__(self, node_of_rank: Ints) -> None:
        self._node_of_rank, ranks = node_of_rank, len(node_of_rank)
        self.loads, self.own_loads = Loads.empty(ranks), Loads.empty(ranks)
        self.top = Pairs.empty()  # the pairs with most bytes, most first
        self.own_top = Pairs.empty()  # the one between two ranks with most
        self.own_largest = np.zeros(ranks, np.int64)  # each rank's busiest link has at least this

    def part(self, own: Pairs, internal: Pairs) -> Found:
        """Of all the pairs from some ranks, merged or not. Parts may be found at the same time."""
        between = (
            own
            if (own.source != own.destination).all()
            else own.take(own.source != own.destination)
        )
        if len(starts := run_starts(between.source)):
            self.own_largest[between.source[starts]] = np.maximum.reduceat(between.bytes, starts)
        return Found(
            Part.of(own, self._node_of_rank),
            Part.of(internal, self._node_of_rank),
            Pairs.join([own, internal]).heaviest(_TOP_PAIRS, _least(self.top, _TOP_PAIRS)),
            between.heaviest(1, _least(self.own_top, 1)),
        )

    def add(self, found: Found) -> None:
        """In the order of their ranks."""
        self.own_loads.add(found.own)
        self.loads.add(found.own)
        self.loads.add(found.internal)
        self.top = Pairs.join([self.top, found.top]).heaviest(_TOP_PAIRS)
        self.own_top = Pairs.join([self.own_top, found.own_top]).heaviest(1)


def _least(top: Pairs, count: int) -> int:
    return int(top.bytes[-1]) if len(top) == count else -1


def _sums(place: Ints, size: int, first: Ints, second: Ints) -> tuple[Ints, Floats, Floats]:
    """The distinct places and their sums, in a time that follows the rows and not the size."""
    if size <= len(place):
        return np.arange(size), float_sums(place, first, size), float_sums(place, second, size)
    rows = np.arange(len(place))
    row_of_place = np.empty(size, np.int64)
    row_of_place[place] = rows
    chief = row_of_place[place]
    kept = np.flatnonzero(chief == rows)
    return place[kept], float_sums(chief, first)[kept], float_sums(chief, second)[kept]
