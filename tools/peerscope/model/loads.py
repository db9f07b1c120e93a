"""What each rank sends and receives: sums that stand in for the pairs, which may be too many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peerscope.model.arrays import Floats, Ints, float_sums, largest, run_starts, sum_by
from peerscope.model.traffic import Pairs, Traffic

SENT, RECEIVED = ENDS = range(2)
BYTES, MESSAGES = range(2)
# How far a message goes.
ITSELF, WITHIN_NODE, BETWEEN_NODES = REACHES = range(3)

TOP_PAIRS = 20


class Part(NamedTuple):
    """What the pairs from some ranks add to `Loads`."""

    cells: Sequence[tuple[Ints, Floats, Floats]]  # for each end: places, bytes and messages
    totals: Ints
    top: Pairs
    senders: Ints
    largest: Ints

    @classmethod
    def of(cls, pairs: Pairs, node_of_rank: Ints) -> "Part":
        """The pairs must be merged."""
        ranks, counts = len(node_of_rank), (pairs.bytes, pairs.messages)
        reach = (pairs.source != pairs.destination).astype(np.int64)
        reach += node_of_rank[pairs.source] != node_of_rank[pairs.destination]
        weights = [one.astype(float) for one in counts]
        cells = [
            _sums(reach * ranks + end, len(REACHES) * ranks, *weights)
            for end in (pairs.source, pairs.destination)
        ]
        starts = run_starts(pairs.source)
        to_others = pairs.bytes * (reach != ITSELF)
        return cls(
            cells,
            np.array([sum_by(reach, one, len(REACHES)) for one in counts]),
            pairs.take(largest(pairs.bytes, TOP_PAIRS)),
            pairs.source[starts],
            np.maximum.reduceat(to_others, starts) if len(starts) else to_others,
        )


@dataclass(eq=False)
class Loads:
    table: Floats  # by end, bytes or messages, reach and rank
    totals: Ints  # exact: by bytes or messages, and reach
    top: Pairs  # those with most bytes, most first
    largest_sent: Ints  # by rank: the bytes to its busiest peer

    @classmethod
    def empty(cls, ranks: int) -> "Loads":
        table, totals = np.zeros((2, 2, len(REACHES), ranks)), np.zeros((2, len(REACHES)), np.int64)
        return cls(table, totals, Pairs.empty(), np.zeros(ranks, np.int64))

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
        both = Pairs.join([self.top, part.top])
        self.top = both.take(largest(both.bytes, TOP_PAIRS))
        self.largest_sent[part.senders] = part.largest

    def by_rank(self, end: int, value: int, reaches: Iterable[int] = REACHES) -> Floats:
        return sum((self.table[end, value, one] for one in reaches), np.zeros(self.table.shape[-1]))


def _sums(place: Ints, size: int, first: Floats, second: Floats) -> tuple[Ints, Floats, Floats]:
    """The distinct places and their sums, in a time that follows the rows and not the size."""
    rows = np.arange(len(place))
    row_of_place = np.empty(size, np.int32)
    row_of_place[place] = rows
    chief = row_of_place[place].astype(np.int64)
    kept = np.flatnonzero(chief == rows)
    return place[kept], float_sums(chief, first)[kept], float_sums(chief, second)[kept]
