"""Decode a section's rows, as spec/stored.txt lays them out."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.errors import PeerscopeError
from peerscope.model.arrays import Ints, Mask, compact, ramps, rows_of
from peerscope.read.batches import Bytes
from peerscope.read.index import LAST_USES, Snapshots
from peerscope.snapshots import Snapshot, fault_in
from peerscope.spec.stored import SECTIONS

_SORTED_AT_ONCE = 4096


@cache
def layout_of(section: str) -> np.dtype[Any]:
    return np.dtype(SECTIONS["uses" if section == LAST_USES else section].dtype)


class Rows:
    """One section of many snapshots, end to end. `data` is its bytes, if they have been read."""

    def __init__(
        self, snapshots: Snapshots | Sequence[Snapshot], section: str, data: Bytes | None = None
    ) -> None:
        self._snapshots, layout = snapshots, layout_of(section)
        if isinstance(snapshots, Snapshots):
            sizes = snapshots.sizes(section)
            data = snapshots.sections(section)[0] if data is None else data
        else:
            parts = [snapshot.take(section) for snapshot in snapshots]
            sizes = np.array(list(map(len, parts)), np.int64)
            data = np.frombuffer(b"".join(parts), np.uint8)
        self.counts = (sizes // layout.itemsize).astype(np.int64)
        if (is_cut := sizes != self.counts * layout.itemsize).any():
            raise self._fault(int(is_cut.argmax()), "has half a row")
        self._rows: NDArray[Any] = data.view(layout)

    def __getitem__(self, column: str) -> NDArray[Any]:
        """A view, which keeps all the columns in memory."""
        return self._rows[column]

    def ints(self, *columns: str) -> list[Ints]:
        """Copies, in 64 bits."""
        return [self[column].astype(np.int64) for column in columns]

    def tuples(self, *columns: str | Ints) -> Iterator[Any]:
        """Row by row. A column is given by its name, or whole."""
        return rows_of(*(self[one] if isinstance(one, str) else one for one in columns))

    def each(self, of_snapshot: Ints | Sequence[int]) -> Ints:
        """A value of each snapshot, repeated for its rows."""
        return ramps(np.asarray(of_snapshot, np.int32), self.counts)

    def ranks(self) -> Ints:
        of = self._snapshots
        return self.each(of.rank if isinstance(of, Snapshots) else [one.rank for one in of])

    def resolve(self, column: str, what: str, counts: Ints, starts: Ints) -> Ints:
        """Turn positions in each snapshot's own table of `what` into positions in a joined one."""
        positions = np.ascontiguousarray(self[column])
        if len(positions) and positions.max() >= counts.min():
            self.refuse(positions >= self.each(counts), f"refers to a {what} that it lacks")
        return positions.astype(np.int32) + (self.each(starts) if starts.any() else 0)

    def names(self, column: str, index: dict[str, int]) -> Ints:
        """A column of names as positions in `index`, which grows as needed."""
        lists, which = self._lists
        lengths = np.array(list(map(len, lists)), np.int64)
        joined = [index.setdefault(name, len(index)) for names in lists for name in names]
        rows = self.resolve(column, "name", lengths[which], (np.cumsum(lengths) - lengths)[which])
        positions: Ints = np.array(joined, np.int32).take(rows)
        return positions

    def texts(self, column: str) -> tuple[Ints, list[str]]:
        """A column of padded texts as positions in a list of them, which starts with ""."""
        numbers = {b"": 0}
        # Sorting so many texts would be slow, and they are of few kinds.
        which, left = np.zeros(len(self._rows), np.int32), np.flatnonzero(self[column] != b"")
        while len(left):
            some, texts = np.unique(self[column][left[:_SORTED_AT_ONCE]]), self[column][left]
            at = np.searchsorted(some[:-1], texts)
            which[left] = np.array([numbers.setdefault(one, len(numbers)) for one in some])[at]
            left = left[some[at] != texts]
        return which, [one.partition(b"\0")[0].decode(errors="backslashreplace") for one in numbers]

    def refuse(self, bad: Mask, fault: str) -> None:
        if bad.any():
            raise self._fault(int(np.searchsorted(np.cumsum(self.counts), bad.argmax() + 1)), fault)

    @cached_property
    def _lists(self) -> tuple[list[Sequence[str]], Ints]:
        """The distinct lists of names, and which each snapshot has."""
        if isinstance(self._snapshots, Snapshots):
            lists, of_snapshot = self._snapshots.names()
            used, which = compact(of_snapshot)
            return [lists[one] for one in used.tolist()], which
        numbers: dict[Sequence[str], int] = {}
        found = [numbers.setdefault(one.names, len(numbers)) for one in self._snapshots]
        return list(numbers), np.array(found, np.int64)

    def _fault(self, at: int, what: str) -> PeerscopeError:
        if isinstance(of := self._snapshots, Snapshots):
            return fault_in(of.path(at), int(of.rank[at]), what)
        return fault_in(of[at].path, of[at].rank, what)
