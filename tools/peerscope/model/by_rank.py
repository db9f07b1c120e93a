"""A value for each of very many ranks, most of which share theirs with others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from peerscope.model.arrays import Ints

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class ByRank(Mapping[int, T]):
    distinct: Sequence[T] = ()
    which: Ints = field(default_factory=lambda: np.zeros(0, np.int32))  # -1 if the rank has none

    def __getitem__(self, rank: int) -> T:
        if not 0 <= rank < len(self.which) or self.which[rank] < 0:
            raise KeyError(rank)
        return self.distinct[int(self.which[rank])]

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(self.which >= 0).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self.which >= 0))

    def positions(self, ranks: Ints) -> Ints:
        """In `distinct`, or -1."""
        return self.which[ranks] if len(self.which) else np.full(len(ranks), -1, np.int32)

    def converted(self, convert: Callable[[T], U | None]) -> "ByRank[U]":
        """Without the ranks whose value gives None."""
        values = list(map(convert, self.distinct))
        is_kept = np.array([one is not None for one in (*values, None)])
        position = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)
        return ByRank([one for one in values if one is not None], position[self.which])
