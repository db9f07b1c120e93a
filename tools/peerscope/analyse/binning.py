"""Shrink a large matrix to a picture's size. A cell keeps its busiest pair, so none can hide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, isqrt, sqrt
from typing import NamedTuple

import numpy as np

from peerscope.model import Pairs, Traffic
from peerscope.model.arrays import Ints, ramps, run_starts
from peerscope.model.traffic import VALUES, side_by_side

# Uniform collectives are expanded up to this many cells, and averaged beyond it.
EXACT_CELLS = 1024 * 1024
_STANDS_OUT = 2


@dataclass(frozen=True)
class Binned:
    """A matrix in cells of width x width pairs.

    `pairs` holds each cell's busiest pair by bytes and its busiest by messages. If `averaged`, it
    also holds each cell's mean, at the cell's corner, and the largest value in a cell is only a
    lower bound on its busiest pair.
    """

    size: int
    width: int
    pairs: Pairs
    averaged: bool = False


class Wanted(NamedTuple):
    """A picture of at most `room` pairs. A sparse matrix keeps more detail than a dense one."""

    traffic: Traffic
    room: int
    label: Ints | None = None  # to sum the ranks into sets, such as nodes


def to_side(traffic: Traffic, side: int) -> Binned:
    """At most side x side cells."""
    return _filled([_Cells(traffic, ceil(traffic.size / side))])[0]


def busiest_in_cells(pairs: Pairs, size: int, side: int) -> Pairs:
    """Those that `to_side` would keep of a part of a matrix."""
    return _busiest(pairs, ceil(size / side))


def to_counts(wanted: Sequence[Wanted]) -> list[Binned]:
    """Matrices of one record take one pass over it together."""
    return _filled([_fold_of(*one) for one in wanted])


def _fold_of(traffic: Traffic, count: int, label: Ints | None) -> "_Cells | _Sets":
    if label is not None:
        return _Sets(traffic, count, label)
    if traffic.spread_cells > EXACT_CELLS:
        return _Cells(traffic, ceil(traffic.size / max(isqrt(count // 2), 1)))
    return _Cells(traffic, 1, max(count, 2))


def _filled(folds: Sequence["_Cells | _Sets"]) -> list[Binned]:
    traffics = list(dict.fromkeys(one.traffic for one in folds))

    def of_part(first: int, stop: int) -> list[_Part]:
        pairs = {one: one.between(first, stop) for one in traffics}
        return [one.part(pairs[one.traffic]) for one in folds]

    for parts in side_by_side(traffics, of_part):
        for fold, part in zip(folds, parts, strict=True):
            fold.add(part)
    return [one.result() for one in folds]


class _Part(NamedTuple):
    busiest: Pairs
    sums: Pairs


class _Cells:
    """With a `count`, they grow as the parts come in."""

    def __init__(self, traffic: Traffic, width: int, count: int | None = None) -> None:
        self._width, self._count, self._parts = width, count, list[_Part]()
        self._is_averaged = width > 1 and traffic.spread_cells > EXACT_CELLS
        self.traffic = traffic if self._is_averaged else traffic.in_cells()

    def part(self, pairs: Pairs) -> _Part:
        width, sums = self._width, Pairs.empty()
        if self._is_averaged:
            ends = pairs.source // width, pairs.destination // width
            sums = Pairs(*ends, pairs.bytes, pairs.messages).summed()
        return _Part(_busiest(pairs, width), sums)

    def add(self, part: _Part) -> None:
        self._parts.append(part)
        if self._count and sum(len(one.busiest) for one in self._parts) > 2 * self._count:
            self._parts = [self._joined()]

    def _joined(self) -> _Part:
        pairs = Pairs.join([one.busiest for one in self._parts])
        pairs = _busiest(pairs, self._width) if len(self._parts) > 1 else pairs
        while self._count and len(pairs) > self._count:
            self._width *= max(ceil(sqrt(len(pairs) / self._count)), 2)
            pairs = _busiest(pairs, self._width)
        return _Part(pairs, Pairs.join([one.sums for one in self._parts]))

    def result(self) -> Binned:
        (pairs, sums), width, traffic = self._joined(), self._width, self.traffic
        if self._is_averaged:
            both = Pairs.join([pairs, _outstanding(traffic)]).merged()
            pairs = _busiest(Pairs.join([both, _means(traffic, width, sums)]), width)
        return Binned(traffic.size, width, pairs, self._is_averaged)


class _Sets:
    def __init__(self, traffic: Traffic, count: int, label: Ints) -> None:
        self.traffic, self._count, self._label, self._sums = traffic, count, label, list[Pairs]()

    def part(self, pairs: Pairs) -> _Part:
        return _Part(Pairs.empty(), pairs.regrouped(self._label))

    def add(self, part: _Part) -> None:
        self._sums.append(part.sums)

    def result(self) -> Binned:
        sets = int(self._label.max()) + 1
        traffic = self.traffic.regrouped(self._label, sets, Pairs.join(self._sums))
        return to_counts([Wanted(traffic, self._count)])[0]


def _busiest(pairs: Pairs, width: int) -> Pairs:
    if width == 1 or not len(pairs):
        return pairs
    row, column = pairs.source // width, pairs.destination // width
    cell = (row - row.min()).astype(np.int64) * (int(column.max()) + 1) + column
    if 2 * len(starts := run_starts(cell)) < len(cell):  # only the winners need sorting
        rows = _winners(pairs, starts)
        pairs, cell = pairs.take(rows), cell[rows]
    # NumPy sorts 16 bits by counting.
    order = np.argsort(cell.astype(np.uint16) if cell.max() < 2**16 else cell, kind="stable")
    return pairs.take(np.sort(order[_winners(pairs.take(order), run_starts(cell[order]))]))


def _winners(pairs: Pairs, starts: Ints) -> Ints:
    """Of each run of rows, the first with most bytes and the first with most messages."""
    lengths, is_kept = np.diff(starts, append=len(pairs)), np.zeros(len(pairs), np.bool_)
    for value in VALUES:
        values = np.abs(pairs.values(value))
        most = np.maximum.reduceat(values, starts)
        if (values[starts] == most).all():
            is_kept[starts] = True
            continue
        tied = np.flatnonzero(values == ramps(most, lengths))
        is_kept[tied[np.searchsorted(tied, starts)]] = True
    return np.flatnonzero(is_kept)


def _outstanding(traffic: Traffic) -> Pairs:
    """The spreads that a mean would dilute, such as a broadcast's root."""
    spreads = traffic.spreads
    heavy = np.zeros(len(spreads), np.bool_)
    for values in (spreads.bytes, spreads.messages):
        heavy |= values // _STANDS_OUT > np.median(values)
    spreads = spreads.take(heavy)
    spreads = spreads.take(np.argsort(-spreads.bytes, kind="stable"))
    fitting = np.cumsum(spreads.stop - spreads.start) <= EXACT_CELLS
    return replace(traffic, spreads=spreads.take(fitting)).with_pairs(Pairs.empty()).expanded()


def _means(traffic: Traffic, width: int, of_pairs: Pairs) -> Pairs:
    label = np.arange(traffic.size, dtype=np.int32) // width
    ranks = np.bincount(label)
    sums = traffic.regrouped(label, len(ranks), of_pairs).expanded()
    area = ranks[sums.source] * ranks[sums.destination]
    # Rounded up, so that little is never shown as nothing; the busiest pair has at least that.
    means = -(-sums.bytes // area), -(-sums.messages // area)
    return Pairs(sums.source * width, sums.destination * width, *means)
