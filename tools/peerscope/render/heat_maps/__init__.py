"""What a heat map is. `subjects` makes them, and `picture`, `text` and `page` draw them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.analyse.binning import Binned
from peerscope.model.arrays import Ints
from peerscope.wording import duration

Grid = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Panel:
    """Entries of a size x size matrix. Each cell of width x width shows the largest in it."""

    size: int
    width: int
    rows: Ints
    columns: Ints
    values: Mapping[str, NDArray[Any]]  # by unit
    averaged: bool = False  # the entries are lower bounds
    title: str = ""
    subtitle: str = ""
    blank: str = ""  # what it says if it is empty, where the heat map's own word would be untrue

    @classmethod
    def of(cls, binned: Binned, title: str = "", subtitle: str = "") -> "Panel":
        pairs = binned.pairs
        values = {"bytes": pairs.bytes, "messages": pairs.messages}
        entries = pairs.source, pairs.destination, values
        return cls(binned.size, binned.width, *entries, binned.averaged, title, subtitle)

    def grid(self, unit: str) -> Grid:
        """The value of greatest magnitude in each cell, or NaN if it has none."""
        cells = np.full((ceil(self.size / self.width),) * 2, np.nan)
        order = np.argsort(np.abs(self.values[unit]))
        where = self.rows[order] // self.width, self.columns[order] // self.width
        cells[where] = self.values[unit][order]
        return cells


@dataclass(frozen=True)
class HeatMap:
    """Panels on one colour scale."""

    panels: Sequence[Panel]
    unit: str  # bytes, messages or seconds
    title: str = ""
    note: str = ""
    axes: tuple[str, str] = ("from rank", "to rank")
    labels: Sequence[str] = ()  # of the rows, if they are not numbered
    blank: str = "no traffic"
    scale: str = "log"  # or linear, or signed for changes

    def short(self, value: float) -> str:
        """A value with its unit, for a cell or the key."""
        if self.unit == "seconds":
            return duration(value)
        sign = "+" if self.scale == "signed" and value > 0 else ""
        for prefix in ("", *"kMGTPE"):  # noqa: B007
            if abs(value) < 999.5:
                break
            value /= 1000
        return f"{sign}{value:.3g}{f' {prefix}B' if self.unit == 'bytes' else prefix}"
