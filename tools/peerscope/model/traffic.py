"""A directed traffic matrix in which uniform collectives stay symbolic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, TypeVar

import numpy as np

from peerscope import parallel, sparse
from peerscope.errors import PeerscopeError
from peerscope.model.arrays import MAX_COUNT, Columns, Ints, largest, run_starts, sum_by

R = TypeVar("R")

Value = Literal["bytes", "messages"]
VALUES: tuple[Value, ...] = ("bytes", "messages")

# The most cells that uniform collectives are ever expanded to: 5,000 ranks, about 2 GB.
MAX_EXPANDED_CELLS = 25_000_000
_CELLS_AT_ONCE = 500_000
_GOLDEN = 0x9E3779B1  # multiples of it differ in their first bits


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
        first, width = int(self.source.min()), int(self.destination.max()) + 1
        key = (self.source - first).astype(np.int64) * width + self.destination
        if (key[1:] > key[:-1]).all():  # as a collector stores them
            return self
        if key.max() <= 4 * len(key):
            row_of_key = np.full(key.max() + 1, -1, np.int32)
            row_of_key[key] = np.arange(len(key), dtype=np.int32)
            keys = np.flatnonzero(row_of_key >= 0)
            some = self.take(row_of_key[keys].astype(np.int64))
            if len(keys) == len(key):
                return some
            size, count = (sum_by(key, self.values(one), len(row_of_key))[keys] for one in VALUES)
            return replace(some, bytes=size, messages=count)
        order = np.argsort(key, kind="stable")
        if len(starts := run_starts(key[order])) == len(key):
            return self.take(order)
        return Pairs(
            self.source[order[starts]],
            self.destination[order[starts]],
            np.add.reduceat(self.bytes[order], starts),
            np.add.reduceat(self.messages[order], starts),
        )

    def heaviest(self, count: int, above: int = -1) -> "Pairs":
        """The merged pairs with most bytes, most first. It may leave out those not `above`."""
        pairs = self
        if above >= 0 and len(self):
            # A few pairs share each sum, which is enough to rule out nearly all without a sort.
            first = int(self.source.min())
            bits = (len(self) // (int(self.source.max()) - first + 1) + 1).bit_length()
            mixed = self.destination.astype(np.uint32) * np.uint32(_GOLDEN) >> np.uint32(32 - bits)
            cell = (self.source - first).astype(np.int64) << bits | mixed
            pairs = self.take(sum_by(cell, self.bytes, 0)[cell] > above)
        pairs = pairs.merged()
        return pairs.take(largest(pairs.bytes, count))

    def between(self, first: int, stop: int) -> "Pairs":
        """Those from these sources. They must be merged."""
        ends = np.searchsorted(self.source, np.array([first, stop], self.source.dtype))
        return self.take(slice(*ends))

    def regrouped(self, label: Ints) -> "Pairs":
        ends = label.take(self.source), label.take(self.destination)
        return Pairs(*ends, self.bytes, self.messages).summed()

    def summed(self) -> "Pairs":
        """`merged`, and quicker if neighbouring rows are often of one pair."""
        if 2 * len(starts := run_starts(self.source, self.destination)) >= len(self):
            return self.merged()
        sums = (np.add.reduceat(self.values(one), starts) for one in VALUES)
        return Pairs(self.source[starts], self.destination[starts], *sums).merged()

    def filled(self) -> "Pairs":
        is_filled = (self.bytes > 0) | (self.messages > 0)
        return self if is_filled.all() else self.take(is_filled)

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

    def values(self, value: Value) -> Ints:
        return self.bytes if value == "bytes" else self.messages

    def merged(self) -> "Spreads":
        """Without empty rows, and with one row for each rank, range and direction."""
        rows = self.take(self.start < self.stop)
        if not len(rows):
            return rows
        # Neighbouring rows are often alike, and then few are left to sort.
        rows = rows._summed()
        return rows.take(np.lexsort((rows.rank, rows.start, rows.stop, rows.incoming)))._summed()

    def _summed(self) -> "Spreads":
        starts = run_starts(self.rank, self.start, self.stop, self.incoming)
        return replace(
            self.take(starts),
            bytes=np.add.reduceat(self.bytes, starts),
            messages=np.add.reduceat(self.messages, starts),
        )


@dataclass(frozen=True, eq=False)
class Traffic:
    """A size x size matrix: the sum of its single pairs and of its spreads.

    The pairs of a large run stay on disk, and are read in parts. `pairs` reads them all.
    """

    size: int
    bounds: Sequence[int]  # the sources at which the parts begin, and then `size`
    between: Callable[[int, int], Pairs]  # merged, from the first source up to the second
    spreads: Spreads
    members: Ints  # negative ones are outside the matrix
    repeats: Ints | None = None  # how many ranks each member stands for, if not one

    @classmethod
    def of_pairs(cls, size: int, pairs: Pairs) -> "Traffic":
        """They must be merged."""
        return cls(size, (0, size), pairs.between, Spreads.empty(), pairs.source[:0])

    @classmethod
    def sum(cls, parts: Sequence["Traffic"]) -> "Traffic":
        """Of matrices between the same ranks."""
        if len(parts) == 1:
            return parts[0]
        starts = accumulate((len(one.members) for one in parts[:-1]), initial=0)
        spreads = [
            replace(one.spreads, start=one.spreads.start + at, stop=one.spreads.stop + at)
            for one, at in zip(parts, starts, strict=True)
        ]
        return cls(
            parts[0].size,
            max((one.bounds for one in parts), key=len),
            lambda *ends: Pairs.join([one.between(*ends) for one in parts]).merged(),
            Spreads.join(spreads),
            np.concatenate([one.members for one in parts]),
        )

    def with_pairs(self, pairs: Pairs) -> "Traffic":
        return replace(self, bounds=(0, self.size), between=pairs.between)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.join(list(self.each_part(lambda pairs: pairs)))

    def each_part(self, work: Callable[[Pairs], R]) -> Iterator[R]:
        return side_by_side([self], lambda first, stop: work(self.between(first, stop)))

    @property
    def spread_cells(self) -> int:
        """An upper bound on the cells that expanding the spreads fills."""
        return min(int((self.spreads.stop - self.spreads.start).sum()), self.size**2)

    def regrouped(self, label: Ints, size: int, pairs: Pairs | None = None) -> "Traffic":
        """The traffic between sets of ranks, such as nodes; `label[rank]` is the rank's set.

        `pairs` are the single ones, if the caller has regrouped them already.
        """
        if pairs is None:
            pairs = Pairs.join(list(self.each_part(lambda one: one.regrouped(label))))
        if not len(self.spreads):
            return Traffic.of_pairs(size, pairs.merged())
        members = np.where(self.members >= 0, label[self.members], -1)
        spreads = replace(self.spreads, rank=label[self.spreads.rank])
        whole = replace(self, size=size, spreads=spreads, members=members)
        return whole._in_runs(pairs)

    def _in_runs(self, pairs: Pairs) -> "Traffic":
        """With one member for each run of equal ones. A spread's part of a run becomes a pair."""
        spreads, parts = self.spreads, [pairs]
        for value in VALUES:
            self._refuse_overflow(spreads.values(value))
        edges = np.append(run_starts(self.members), len(self.members))
        run = np.repeat(np.arange(len(edges), dtype=np.int32), np.diff(edges, append=edges[-1] + 1))
        before = np.append(0, np.cumsum(self._repeats))
        first, stop = run[spreads.start - 1] + 1, run[spreads.stop]
        first[spreads.start == 0] = 0
        head_stop = np.minimum(edges[first], spreads.stop)
        for start, end in (
            (spreads.start, head_stop),
            (np.maximum(edges[stop], head_stop), spreads.stop),
        ):
            rows = np.flatnonzero(start < end)
            rows = rows[self.members[start[rows]] >= 0]
            count, turned = before[end[rows]] - before[start[rows]], spreads.incoming[rows] != 0
            own, peer = spreads.rank[rows], self.members[start[rows]]
            ends = np.where(turned, peer, own), np.where(turned, own, peer)
            counts = (spreads.values(one)[rows] * count for one in VALUES)
            parts.append(Pairs(*ends, *counts).filled().summed())
        return replace(
            self,
            spreads=replace(spreads, start=first, stop=stop).merged(),
            members=self.members[edges[:-1]],
            repeats=np.diff(before[edges]),
        ).with_pairs(Pairs.join(parts).merged())

    @property
    def _repeats(self) -> Ints:
        return np.ones(len(self.members), np.int64) if self.repeats is None else self.repeats

    def expanded(self) -> Pairs:
        """Every cell that has traffic, in order."""
        return self.in_cells().pairs

    def in_cells(self) -> "Traffic":
        """The same without spreads: each part's are expanded when it is read."""
        if not len(self.spreads):
            return self
        if self.spread_cells > MAX_EXPANDED_CELLS:
            raise PeerscopeError(
                f"this matrix would have up to {self.spread_cells:,} cells, and the limit is "
                f"{MAX_EXPANDED_CELLS:,}. Group it by node, or choose a smaller communicator."
            )
        for value in VALUES:
            self._refuse_overflow(self.spreads.values(value))
        cuts = range(0, self.size, max(self.size * _CELLS_AT_ONCE // self.spread_cells, 1))
        bounds = sorted({*self.bounds, *cuts})
        return replace(self, bounds=bounds, between=self._cells_between, spreads=Spreads.empty())

    def _cells_between(self, first: int, stop: int) -> Pairs:
        spreads, parts = self.spreads, [self.between(first, stop)]
        is_own = (spreads.rank >= first) & (spreads.rank < stop)
        senders = np.where((self.members >= first) & (self.members < stop), self.members, -1)
        for rows, members in (
            (is_own & (spreads.incoming == 0), self.members),
            (spreads.incoming != 0, senders),
        ):
            for value in VALUES if rows.any() else ():
                some = replace(self, spreads=spreads.take(rows), members=members)
                cells = some._spread_matrix(value).tocoo()
                zeros = np.zeros_like(cells.data)
                counts = (cells.data, zeros) if value == "bytes" else (zeros, cells.data)
                parts.append(Pairs(cells.row, cells.col, *counts))
        return Pairs.join(parts).merged()

    def _spread_matrix(self, value: Value) -> "sparse.csr_array":
        """Multiply (rank x block) by (block x member), so the cost follows the cells filled."""
        spreads, weights = self.spreads, self.spreads.values(value)
        inside, repeats = np.flatnonzero(self.members >= 0), self._repeats
        # Incoming spreads fill a second matrix below the first, which is then turned round.
        line = spreads.rank + spreads.incoming.astype(np.int64) * self.size
        total = sparse.csr_array((2 * self.size, self.size), dtype=np.int64)
        for level, rows, blocks in _aligned_blocks(spreads.start, spreads.stop):
            count = (len(self.members) >> level) + 1
            used = inside[np.bincount(blocks, minlength=count)[inside >> level] > 0]
            holds = (repeats[used], (used >> level, self.members[used]))
            reaches = (weights[rows], (line[rows], blocks))
            total += sparse.csr_array(reaches, (2 * self.size, count)) @ sparse.csr_array(
                holds, (count, self.size)
            )
        return total[: self.size] + total[self.size :].T

    def _refuse_overflow(self, weights: Ints) -> None:
        heaviest = int(sum_by(self.spreads.rank, weights, self.size).max())
        # A label repeats in a group as often as it has ranks; the longest spread bounds that too.
        inside, before = self.members >= 0, np.append(0, np.cumsum(self._repeats))
        repeats = int(np.bincount(self.members[inside], self._repeats[inside], 1).max())
        longest = int((before[self.spreads.stop] - before[self.spreads.start]).max())
        if heaviest * min(repeats, longest) > MAX_COUNT:
            raise PeerscopeError("a cell of this matrix may not fit in 64 bits")


def side_by_side(traffics: Sequence[Traffic], work: Callable[[int, int], R]) -> Iterator[R]:
    """For ranges of sources, in order, that are small enough in all of these."""
    bounds = sorted({bound for one in traffics for bound in one.bounds})
    return parallel.in_order(lambda ends: work(*ends), list(pairwise(bounds)), "adding up")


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
