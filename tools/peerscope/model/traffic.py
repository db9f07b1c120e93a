"""A directed traffic matrix in which uniform collectives stay symbolic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from peerscope import sparse
from peerscope.errors import PeerscopeError
from peerscope.model.arrays import MAX_COUNT, Columns, Ints, run_starts, sum_by

Value = Literal["bytes", "messages"]
VALUES: tuple[Value, ...] = ("bytes", "messages")

# The most cells that uniform collectives are ever expanded to: 5,000 ranks, about 2 GB.
MAX_EXPANDED_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """Cells of a matrix. Data moves from source to destination."""

    source: Ints
    destination: Ints
    bytes: Ints
    messages: Ints

    def values(self, value: Value) -> Ints:
        return self.bytes if value == "bytes" else self.messages

    def merged(self) -> "Pairs":
        """One row for each pair, in order."""
        if not len(self):
            return self
        key = (self.source.astype(np.int64) << 32) | self.destination
        order = np.argsort(key, kind="stable")
        starts = run_starts(key[order])
        return Pairs(
            self.source[order[starts]],
            self.destination[order[starts]],
            np.add.reduceat(self.bytes[order], starts),
            np.add.reduceat(self.messages[order], starts),
        )

    def matrix(self, size: int, value: Value = "bytes") -> "sparse.csr_array":
        cells = (self.source, self.destination)
        matrix = sparse.csr_array((self.values(value), cells), shape=(size, size), dtype=np.int64)
        matrix.eliminate_zeros()
        return matrix


@dataclass(frozen=True, eq=False)
class Spreads(Columns):
    """The same traffic between one rank and each of `Traffic.members[start:stop]`."""

    rank: Ints
    start: Ints
    stop: Ints
    incoming: Ints  # 1 if the data moves to the rank
    bytes: Ints
    messages: Ints

    def merged(self) -> "Spreads":
        """Without empty rows, and with one row for each rank, range and direction."""
        rows = self.take(self.start < self.stop)
        if not len(rows):
            return rows
        rows = rows.take(np.lexsort((rows.rank, rows.start, rows.stop, rows.incoming)))
        starts = run_starts(rows.rank, rows.start, rows.stop, rows.incoming)
        return replace(
            rows.take(starts),
            bytes=np.add.reduceat(rows.bytes, starts),
            messages=np.add.reduceat(rows.messages, starts),
        )


@dataclass(frozen=True, eq=False)
class Traffic:
    """A size x size matrix: the sum of its pairs, which are merged, and of its spreads."""

    size: int
    pairs: Pairs
    spreads: Spreads
    members: Ints  # negative ones are outside the matrix

    @classmethod
    def of_pairs(cls, size: int, pairs: Pairs) -> "Traffic":
        return cls(size, pairs, Spreads.empty(), pairs.source[:0])

    @property
    def spread_cells(self) -> int:
        """An upper bound on the cells that expanding the spreads fills."""
        return min(int((self.spreads.stop - self.spreads.start).sum()), self.size**2)

    def regrouped(self, label: Ints, size: int) -> "Traffic":
        """The traffic between sets of ranks, such as nodes; `label[rank]` is the rank's set."""
        pairs = replace(
            self.pairs, source=label[self.pairs.source], destination=label[self.pairs.destination]
        )
        spreads = replace(self.spreads, rank=label[self.spreads.rank])
        members = np.where(self.members >= 0, label[self.members], -1)
        return Traffic(size, pairs.merged(), spreads, members)

    def expanded(self) -> Pairs:
        """Every cell that has traffic, in order."""
        if not len(self.spreads):
            return self.pairs
        if self.spread_cells > MAX_EXPANDED_CELLS:
            raise PeerscopeError(
                f"this matrix would have up to {self.spread_cells:,} cells, and the limit is "
                f"{MAX_EXPANDED_CELLS:,}. Group it by node, or choose a smaller communicator."
            )
        parts = [self.pairs]
        for value in VALUES:
            cells = self._spread_matrix(value).tocoo()
            zeros = np.zeros_like(cells.data)
            counts = (cells.data, zeros) if value == "bytes" else (zeros, cells.data)
            parts.append(Pairs(cells.row, cells.col, *counts))
        return Pairs.join(parts).merged()

    def _spread_matrix(self, value: Value) -> "sparse.csr_array":
        """Multiply (rank x block) by (block x member), so the cost follows the cells filled."""
        spreads = self.spreads
        weights = spreads.bytes if value == "bytes" else spreads.messages
        inside = np.flatnonzero(self.members >= 0)
        self._refuse_overflow(weights)
        # Incoming spreads fill a second matrix below the first, which is then turned round.
        line = spreads.rank + spreads.incoming * self.size
        total = sparse.csr_array((2 * self.size, self.size), dtype=np.int64)
        for level, rows, blocks in _aligned_blocks(spreads.start, spreads.stop):
            count = (len(self.members) >> level) + 1
            used = inside[np.bincount(blocks, minlength=count)[inside >> level] > 0]
            holds = (np.ones(len(used), np.int64), (used >> level, self.members[used]))
            reaches = (weights[rows], (line[rows], blocks))
            total += sparse.csr_array(reaches, (2 * self.size, count)) @ sparse.csr_array(
                holds, (count, self.size)
            )
        return total[: self.size] + total[self.size :].T

    def _refuse_overflow(self, weights: Ints) -> None:
        heaviest = int(sum_by(self.spreads.rank, weights, self.size).max())
        # A label repeats in a group as often as it has ranks; the longest spread bounds that too.
        repeats = int(np.bincount(self.members[self.members >= 0], minlength=1).max())
        longest = int((self.spreads.stop - self.spreads.start).max())
        if heaviest * min(repeats, longest) > MAX_COUNT:
            raise PeerscopeError("a cell of this matrix may not fit in 64 bits")


def _aligned_blocks(start: Ints, stop: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """Cut ranges into aligned blocks of 2**level, as a segment tree does: (level, rows, blocks)."""
    rows = np.arange(len(start))
    level = 0
    while len(rows):
        left, right = start % 2 == 1, stop % 2 == 1
        if left.any() or right.any():
            blocks = np.concatenate([start[left], stop[right] - 1])
            yield level, np.concatenate([rows[left], rows[right]]), blocks
        start, stop = (start + 1) // 2, stop // 2
        remain = start < stop
        rows, start, stop = rows[remain], start[remain], stop[remain]
        level += 1
