"""Heat maps as PNG, SVG or PDF."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from peerscope.analyse.binning import Binned
from peerscope.errors import PeerscopeError
from peerscope.model import Value
from peerscope.wording import printable

FORMATS = (".png", ".svg", ".pdf")
# Few enough that every cell gets two pixels or more.
SIDE = 256

NO_TRAFFIC = "#f1f1ee"
_INK, _FAINT_INK = "#1f2328", "#59636e"
_PANEL_INCHES = 5.0
_LABELLED_CELLS = 12
_RULED_CELLS = 48
# Users' names are text, never mathematics between dollar signs.
_STYLE = {"text.parse_math": False, "text.color": _INK, "font.size": 10}

Grid = NDArray[np.float64]


@dataclass(frozen=True)
class Panel:
    """One heat map. NaN in `cells` means no traffic."""

    title: str
    subtitle: str
    cells: Grid
    width: int = 1  # how many rows and columns of the matrix a cell covers


@dataclass(frozen=True)
class Picture:
    """Panels on one colour scale."""

    panels: Sequence[Panel]
    unit: str  # "bytes" is shown as kB, MB and so on
    title: str = ""
    note: str = ""
    axes: tuple[str, str] = ("from rank", "to rank")
    labels: Sequence[str] = ()  # of the rows, if they are not numbered
    signed: bool = False  # the values are changes


def grid(binned: Binned, value: Value) -> Grid:
    """The value of greatest magnitude in each cell."""
    side = ceil(binned.size / binned.width)
    cells = np.full((side, side), np.nan)
    pairs = binned.pairs.take(np.argsort(np.abs(binned.pairs.values(value))))
    cells[pairs.source // binned.width, pairs.destination // binned.width] = pairs.values(value)
    return cells


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise PeerscopeError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")


def save(picture: Picture, path: Path) -> None:
    with rc_context(_STYLE):
        draw(picture).savefig(path, dpi=150)


def draw(picture: Picture) -> Figure:
    count = len(picture.panels)
    columns = count if count < 4 else 2
    rows = ceil(count / columns)
    inches = (columns * _PANEL_INCHES + 1.2, rows * (_PANEL_INCHES + 0.2) + 0.8)
    figure = Figure(figsize=inches, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.06)
    scale = _scale(picture)
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for ax, panel in zip(axes, picture.panels, strict=True):
        _draw_panel(ax, panel, picture, scale)
    _draw_key(figure, axes[columns - 1], picture, scale)
    if picture.title:
        room = int(inches[0] * 10)
        title = printable(picture.title)
        figure.suptitle(title if len(title) <= room else title[: room - 1] + "…", fontsize=11)
    figure.supxlabel(picture.note or " ", fontsize=8, color=_FAINT_INK, x=0.01, ha="left")
    return figure


def _scale(picture: Picture) -> ScalarMappable:
    values = np.abs(np.concatenate([panel.cells.ravel() for panel in picture.panels]))
    values = values[values > 0]
    low, high = (values.min(), values.max()) if len(values) else (1, 10)
    # Whole decades at the low end leave room below the least value, and give the bar two labels.
    low = 10 ** np.floor(np.log10(min(low, high / 10)))
    low, high = max(low, 1), max(high, 10)
    if picture.signed:
        norm, name = SymLogNorm(low, vmin=-high, vmax=high, linscale=1), "coolwarm"
    else:
        norm, name = LogNorm(low, high), "viridis"
    return ScalarMappable(norm, colormaps[name].with_extremes(bad=NO_TRAFFIC))


def _formatter(picture: Picture) -> Callable[[float], str]:
    def short(value: float) -> str:
        sign = "+" if picture.signed and value > 0 else ""
        for prefix in ("", *"kMGTPE"):  # noqa: B007
            if abs(value) < 999.5:
                break
            value /= 1000
        unit = f" {prefix}B" if picture.unit == "bytes" else prefix
        return f"{sign}{value:.3g}{unit}"

    return short


def _draw_panel(ax: Axes, panel: Panel, picture: Picture, scale: ScalarMappable) -> None:
    # Empty messages are traffic too: they take the lowest colour, which a logarithm would deny.
    shown = panel.cells if picture.signed else np.maximum(panel.cells, scale.norm.vmin)
    colours = scale.to_rgba(shown)
    side = len(panel.cells)
    edge = side * panel.width - 0.5
    ax.imshow(colours, extent=(-0.5, edge, edge, -0.5), interpolation="none")
    ax.set(ylabel=picture.axes[0], xlabel=picture.axes[1])
    ax.set_title(printable(panel.title), loc="left", fontsize=12, fontweight="bold")
    ax.set_title(panel.subtitle, loc="right", fontsize=9, color=_FAINT_INK)
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, labelsize=9)
    if picture.labels and side <= _RULED_CELLS and panel.width == 1:
        labels = [printable(label)[:20] for label in picture.labels]
        ax.set_xticks(range(side), labels, rotation=90 if side > 4 else 0)
        ax.set_yticks(range(side), labels)
    elif side <= 16 and panel.width == 1:
        ax.set(xticks=range(side), yticks=range(side))
    else:
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    if side <= _RULED_CELLS:
        for boundary in np.arange(1, side) * panel.width - 0.5:
            for rule in (ax.axhline, ax.axvline):
                rule(boundary, color="white", linewidth=min(1.5, 16 / side))
    if side <= _LABELLED_CELLS:
        _label_cells(ax, panel, colours, _formatter(picture))


def _label_cells(ax: Axes, panel: Panel, colours: Grid, short: Callable[[float], str]) -> None:
    for row, column in np.argwhere(~np.isnan(panel.cells)):
        light = colours[row, column, :3] @ (0.299, 0.587, 0.114) > 0.55
        ax.text(
            column,
            row,
            short(panel.cells[row, column]).replace(" ", "\n"),
            ha="center",
            va="center",
            fontsize=min(11, 66 / len(panel.cells)),
            color=_INK if light else "white",
        )


def _draw_key(figure: Figure, beside: Axes, picture: Picture, scale: ScalarMappable) -> None:
    short = _formatter(picture)
    bar = figure.colorbar(scale, cax=beside.inset_axes((1.05, 0.1, 0.04, 0.9)))
    bar.outline.set_visible(False)
    bar.set_label(f"{'change in ' if picture.signed else ''}{picture.unit}, log scale")
    if not picture.signed:
        bar.ax.yaxis.set_major_locator(LogLocator(numticks=12))
    bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.ax.tick_params(labelsize=9)
    blank = "no change" if picture.signed else "no traffic"
    beside.legend(
        handles=[Patch(facecolor=NO_TRAFFIC, edgecolor="#c8c8c4", label=blank)],
        loc="lower left",
        bbox_to_anchor=(1.05, 0),
        frameon=False,
        fontsize=9,
        borderpad=0,
        borderaxespad=0,
        handlelength=1.4,
        handleheight=1.6,
        handletextpad=0.6,
    )
