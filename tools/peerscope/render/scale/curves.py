"""A scaling study as PNG, SVG or PDF."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter, NullLocator

from peerscope.analyse.growth import Growth
from peerscope.analyse.scaling import GOOD_EFFICIENCY, Scaling, Size
from peerscope.analyse.study import Study
from peerscope.errors import PeerscopeError
from peerscope.model import Value
from peerscope.model.traffic import VALUES
from peerscope.render.pictures import FAINT_INK, INK, caption, drawn
from peerscope.render.scale import laws, times
from peerscope.wording import printable

_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#1f2328", "#8c564b", "#7b52ab", "#8c959f"),
)
# Hollow and unlike, so that equal counts do not hide each other.
_MARKERS = "os^Dv"
_MOST_TICKS = 9


def as_bytes(study: Study, name: Path) -> bytes:
    return drawn(lambda: draw(study), name)


def panels(study: Study) -> list[Callable[[Axes], None]]:
    """Those that have something to show."""
    found: list[Callable[[Axes], None]] = []
    if len(study.scaling.sizes) > 1:
        found += [partial(_speedup, study.scaling), partial(_efficiency, study.scaling)]
    if len(study.growth.sizes) > 1:
        found += [partial(_traffic, study.growth, v) for v in VALUES if study.growth.sources(v)]
    return found


def each_panel(study: Study) -> list[bytes]:
    """As SVGs of their own, which fit a narrow page without shrinking."""

    def alone(panel: Callable[[Axes], None]) -> Figure:
        figure = Figure(figsize=(4.2, 4), layout="constrained")
        _place(panel, figure.add_subplot())
        return figure

    return [drawn(partial(alone, panel), Path("panel.svg")) for panel in panels(study)]


def key(study: Study) -> str:
    notes = []
    if any(size.shared_cores for size in study.scaling.sizes):
        notes.append("Hollow points on dotted lines: the ranks shared cores.")
    if any(one.prediction for one in study.growth.series):
        notes.append("Dashes lead to a prediction, and the bar is its range.")
    return " ".join(notes)


def _place(panel: Callable[[Axes], None], ax: Axes) -> None:
    panel(ax)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e8ea")
    ax.set_axisbelow(True)


def draw(study: Study) -> Figure:
    if not (chosen := panels(study)):
        raise PeerscopeError("there is nothing to draw: no two sizes have times or traffic")
    rows, columns = ceil(len(chosen) / 2), min(len(chosen), 2)
    figure = Figure(figsize=(5.5 * columns, 4.2 * rows + 0.5), layout="constrained")
    for index, panel in enumerate(chosen, 1):
        _place(panel, figure.add_subplot(rows, columns, index))
    caption(figure, times.title(study), key(study))
    return figure


def _frame(ax: Axes, title: str, ranks: Sequence[int]) -> None:
    ax.set_title(title, loc="left", fontsize=12, fontweight="bold")
    ax.set(xscale="log", xlabel="ranks")
    ticks = [max(ranks)]
    for one in sorted(ranks, reverse=True):
        if ticks[-1] / one >= (max(ranks) / min(ranks)) ** (1 / _MOST_TICKS):
            ticks.append(one)
    ax.set_xticks(ticks, [f"{one:,}" for one in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


def _logarithmic(ax: Axes, labels: FuncFormatter) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    if high < 4 * low:
        ax.set_ylim(low / 2, high * 2)
    ax.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    ax.yaxis.set_major_formatter(labels)
    ax.yaxis.set_minor_formatter(NullFormatter())


def _curve(
    ax: Axes, points: Sequence[tuple[Size, float]], label: str, colour: str, width: float = 1.3
) -> None:
    ranks, values = [size.ranks for size, _ in points], [value for _, value in points]
    ax.plot(ranks, values, ":", color=colour, linewidth=1)
    judged = [np.nan if size.shared_cores else value for size, value in points]
    ax.plot(ranks, judged, color=colour, linewidth=width, label=label)
    faces = ["white" if size.shared_cores else colour for size, _ in points]
    ax.scatter(ranks, values, 24, faces, edgecolors=colour, zorder=3)


def _speedup(scaling: Scaling, ax: Axes) -> None:
    sizes = scaling.sizes
    ranks = [size.ranks for size in sizes]
    ax.plot(ranks, [size.ideal_speedup for size in sizes], color="#b0b6bc", label="ideal")
    _curve(ax, [(size, size.speedup) for size in sizes], "measured", INK, 2)
    for size in sizes:
        ends = (size.speedup * size.seconds / end(size.repeats) for end in (max, min))
        ax.vlines(size.ranks, *ends, color=INK)
    _frame(ax, "Scaled speed-up" if scaling.weak else "Speed-up", ranks)
    _logarithmic(ax, FuncFormatter(lambda value, _: f"{value:,g}"))
    ax.legend(fontsize=9)


def _efficiency(scaling: Scaling, ax: Axes) -> None:
    sizes = scaling.sizes
    ax.axhline(GOOD_EFFICIENCY, color=FAINT_INK, linewidth=0.8, linestyle="--")
    _curve(ax, [(size, size.efficiency) for size in sizes], "efficiency", INK, 2.5)
    for name, colour in zip(times.FACTORS, _COLOURS, strict=False):
        if points := [(size, getattr(size.factors, name)) for size in sizes if size.factors]:
            _curve(ax, points, name.replace("_", " "), colour)
    _frame(ax, "Efficiency", [size.ranks for size in sizes])
    ax.set_ylim(0, max(1.05, ax.get_ylim()[1]))
    ax.legend(fontsize=9)


def _traffic(growth: Growth, value: Value, ax: Axes) -> None:
    ticks, handles, labels = {*growth.sizes}, [], []
    shown = {of: growth.sources(of)[: len(_MARKERS)] for of in VALUES}
    parts = list(dict.fromkeys(one.part for series in shown.values() for one in series))
    for one in shown[value]:
        # A part looks the same in both panels.
        at = parts.index(one.part)
        colour, marker = _COLOURS[at], _MARKERS[at % len(_MARKERS)]
        counts = [count or np.nan for count in one.counts.values()]
        handles += ax.plot(list(one.counts), counts, color=colour, marker=marker, fillstyle="none")
        law = laws.name_of(one.fit) if one.fit else "no law"
        labels.append(printable(one.title) + f": {law}" * growth.has_enough_runs)
        if predicted := one.prediction:
            ticks.add(growth.target)
            if growth.target > growth.sizes[-1]:
                way = [growth.sizes[-1], growth.target], [one.last, max(predicted.value, 1)]
                ax.plot(*way, "--", color=colour, linewidth=1)
            ends = [max(predicted.low, 1), max(predicted.high, 1)]
            ax.plot([growth.target] * 2, ends, "_-", color=colour, markersize=9, linewidth=2)
    _frame(ax, f"{value.capitalize()} of the busiest rank", list(ticks))
    _logarithmic(ax, EngFormatter("B" if value == "bytes" else ""))
    below = {"loc": "upper left", "bbox_to_anchor": (0, -0.22), "borderaxespad": 0}
    ax.legend(handles, labels, fontsize=9, frameon=False, **below)
