"""Decode a section's rows, as spec/stored.txt lays them out."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import Ints, Mask, rows_of
from peerscope.snapshots import Snapshot
from peerscope.spec.stored import SECTIONS


@cache
def layout_of(section: str) -> np.dtype[Any]:
    return np.dtype(SECTIONS[section].dtype)


class Rows:
    """One section of many snapshots, end to end."""

    def __init__(self, snapshots: Sequence[Snapshot], section: str) -> None:
        layout = layout_of(section)
        parts = [snapshot.take(section) for snapshot in snapshots]
        self.counts, rest = np.divmod(np.array(list(map(len, parts)), np.int64), layout.itemsize)
        if rest.any():
            raise snapshots[int(rest.argmax())].fault("has half a row")
        self._rows = np.frombuffer(b"".join(parts), layout)
        self._snapshots = snapshots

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
        return np.repeat(np.asarray(of_snapshot, np.int32), self.counts)

    def ranks(self) -> Ints:
        return self.each([snapshot.rank for snapshot in self._snapshots])

    def resolve(self, column: str, what: str, counts: Ints, starts: Ints) -> Ints:
        """Turn positions in each snapshot's own table of `what` into positions in a joined one."""
        self.refuse(self[column] >= self.each(counts), f"refers to a {what} that it lacks")
        return self[column].astype(np.int32) + self.each(starts)

    def names(self, column: str, index: dict[str, int]) -> Ints:
        """A column of names as positions in `index`, which grows as needed."""
        # Snapshots with equal names share one list, so each list is looked up once.
        start_of: dict[int, int] = {}
        joined: list[int] = []
        for names in (snapshot.names for snapshot in self._snapshots):
            if start_of.setdefault(id(names), len(joined)) == len(joined):
                joined += [index.setdefault(name, len(index)) for name in names]
        spans = [(len(one.names), start_of[id(one.names)]) for one in self._snapshots]
        rows = self.resolve(column, "name", *np.array(spans, np.int64).reshape(-1, 2).T)
        positions: Ints = np.array(joined, np.int32)[rows]
        return positions

    def refuse(self, bad: Mask, fault: str) -> None:
        if bad.any():
            raise self._snapshots[self.each(range(len(self.counts)))[bad.argmax()]].fault(fault)
