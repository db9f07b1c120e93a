"""Shrink a large matrix to a picture's size. A cell keeps its busiest pair, so none can hide."""

from dataclasses import dataclass, replace
from math import ceil, isqrt, sqrt

import numpy as np

from peerscope.model import Pairs, Traffic
from peerscope.model.arrays import Ints, run_starts
from peerscope.model.traffic import VALUES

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


def to_side(traffic: Traffic, side: int) -> Binned:
    """At most side x side cells."""
    width = ceil(traffic.size / side)
    if width == 1 or traffic.spread_cells <= EXACT_CELLS:
        return Binned(traffic.size, width, _busiest(traffic.expanded(), width))
    pairs = Pairs.join([_busiest(_outstanding(traffic), width), _means(traffic, width)])
    return Binned(traffic.size, width, _busiest(pairs, width), averaged=True)


def to_count(traffic: Traffic, count: int) -> Binned:
    """Cells as small as `count` pairs allow: a sparse matrix keeps more detail than a dense one."""
    if traffic.spread_cells > EXACT_CELLS:
        return to_side(traffic, max(isqrt(count // 2), 1))
    pairs, width = traffic.expanded(), 1
    while len(pairs) > max(count, 2):
        width *= max(ceil(sqrt(len(pairs) / max(count, 2))), 2)
        pairs = _busiest(pairs, width)
    return Binned(traffic.size, width, pairs)


def _busiest(pairs: Pairs, width: int) -> Pairs:
    if width == 1 or not len(pairs):
        return pairs
    cell = (pairs.source.astype(np.int64) // width << 32) | pairs.destination // width
    order = np.argsort(cell, kind="stable")
    cell = cell[order]
    starts = run_starts(cell)
    winners: list[Ints] = []
    for value in VALUES:
        values = np.abs(pairs.values(value)[order])
        most = np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(cell)))
        tied = np.flatnonzero(values == most)
        winners.append(order[tied[run_starts(cell[tied])]])
    return pairs.take(np.unique(np.concatenate(winners)))


def _outstanding(traffic: Traffic) -> Pairs:
    """The single pairs, and the spreads that a mean would dilute, such as a broadcast's root."""
    spreads = traffic.spreads
    heavy = np.zeros(len(spreads), np.bool_)
    for values in (spreads.bytes, spreads.messages):
        heavy |= values // _STANDS_OUT > np.median(values)
    spreads = spreads.take(heavy)
    spreads = spreads.take(np.argsort(-spreads.bytes, kind="stable"))
    fitting = np.cumsum(spreads.stop - spreads.start) <= EXACT_CELLS
    return replace(traffic, spreads=spreads.take(fitting)).expanded()


def _means(traffic: Traffic, width: int) -> Pairs:
    label = np.arange(traffic.size) // width
    ranks = np.bincount(label)
    sums = traffic.regrouped(label, len(ranks)).expanded()
    area = ranks[sums.source] * ranks[sums.destination]
    # Rounded up, so that little is never shown as nothing; the busiest pair has at least that.
    means = -(-sums.bytes // area), -(-sums.messages // area)
    return Pairs(sums.source * width, sums.destination * width, *means)
