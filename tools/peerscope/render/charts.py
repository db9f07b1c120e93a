"""A quantity over time: bars on the page, and a curve in text."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from peerscope.render.blocks import Widget
from peerscope.wording import duration

_TEXT_WIDTH, _TEXT_HEIGHT = 64, 4


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]  # one for each interval


def chart(
    edges: Sequence[float], stacked: Sequence[Series], top: float, words: Callable[[float], str]
) -> Widget:
    """`edges` bound the intervals, in seconds from 0. `words` gives a value with its unit."""
    tips = [
        f"{duration(start)} to {duration(stop)}"
        + "".join(f"\n{one.name}: {words(one.values[step])}" for one in stacked)
        for step, (start, stop) in enumerate(pairwise(edges))
    ]
    data = _bars(stacked, top, words) | {"edges": [round(one * 1e9) for one in edges], "tips": tips}
    shares = np.sum([one.values for one in stacked], axis=0) / top
    return Widget("chart.html", data, list(_curve(edges, shares.tolist(), words(top))))


def by_date(
    dates: Sequence[str], series: Series, words: Callable[[float], str], tips: Sequence[str]
) -> Widget:
    """A bar for each date. Text has nothing."""
    most = max(series.values) or 1
    unit = 10.0 ** math.floor(math.log10(most))
    top = next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if step * unit >= most)
    data = {"edges": list(range(len(dates) + 1)), "dates": dates, "tips": tips}
    return Widget("chart.html", _bars([series], top, words) | data)


def _bars(
    stacked: Sequence[Series], top: float, words: Callable[[float], str]
) -> dict[str, object]:
    return {
        "series": [
            {"name": name, "colour": colour, "shares": [round(one / top, 4) for one in values]}
            for name, colour, values in stacked
        ],
        "scale": ["0", words(top / 2), words(top)],
    }


def _curve(edges: Sequence[float], shares: Sequence[float], top: str) -> Iterator[str]:
    """A column shows the highest interval that it touches. Only nothing lies on the axis."""
    levels = np.zeros(_TEXT_WIDTH, np.int64)
    for span, share in zip(pairwise(edges), shares, strict=True):
        first, stop = (round(_TEXT_WIDTH * time / edges[-1]) for time in span)
        columns = levels[min(first, _TEXT_WIDTH - 1) : max(stop, first + 1)]
        columns[:] = np.maximum(columns, max(round(_TEXT_HEIGHT * share), int(share > 0)))
    for level in range(_TEXT_HEIGHT, -1, -1):
        label = {_TEXT_HEIGHT: top, 0: "0"}.get(level, "")
        marks = "".join(np.where(levels == level, "*", " " if level else "-"))
        yield f"{label.rjust(len(top))} |{marks}".rstrip()
    yield f"{' ' * len(top)}  0 s{duration(edges[-1]).rjust(_TEXT_WIDTH - 3)}"
