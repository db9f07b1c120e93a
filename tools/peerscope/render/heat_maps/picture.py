"""Heat maps as PNG, SVG or PDF."""

from math import ceil
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from peerscope.render.heat_maps import Grid, HeatMap, Panel
from peerscope.render.pictures import FAINT_INK, INK, caption, drawn
from peerscope.wording import printable

BLANK = "#f1f1ee"
_PANEL_INCHES = 5.0
_LABELLED_CELLS = 12
_RULED_CELLS = 48


def as_bytes(heat_map: HeatMap, name: Path) -> bytes:
    return drawn(lambda: draw(heat_map), name)


def draw(heat_map: HeatMap) -> Figure:
    count = len(heat_map.panels)
    columns = count if count < 4 else 2
    rows = ceil(count / columns)
    inches = (columns * _PANEL_INCHES + 1.2, rows * (_PANEL_INCHES + 0.2) + 0.8)
    figure = Figure(figsize=inches, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.06)
    scale = _scale(heat_map)
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for ax, panel in zip(axes, heat_map.panels, strict=True):
        _draw_panel(ax, panel, heat_map, scale)
    if any(len(panel.rows) for panel in heat_map.panels):
        _draw_key(figure, axes[columns - 1], heat_map, scale)
    caption(figure, heat_map.title, heat_map.note)
    return figure


def _scale(heat_map: HeatMap) -> ScalarMappable:
    values = np.abs(np.concatenate([one.grid(heat_map.unit).ravel() for one in heat_map.panels]))
    values = values[values > 0]
    if heat_map.scale == "linear":
        norm = Normalize(0, values.max(initial=0) or 1)
        return ScalarMappable(norm, colormaps["YlOrRd"].with_extremes(bad=BLANK))
    low, high = (values.min(), values.max()) if len(values) else (1, 10)
    # Whole decades at the low end leave room below the least value, and give the bar two labels.
    low = 10 ** np.floor(np.log10(min(low, high / 10)))
    low, high = max(low, 1), max(high, 10)
    if heat_map.scale == "signed":
        norm, name = SymLogNorm(low, vmin=-high, vmax=high, linscale=1), "coolwarm"
    else:
        norm, name = LogNorm(low, high), "viridis"
    return ScalarMappable(norm, colormaps[name].with_extremes(bad=BLANK))


def _draw_panel(ax: Axes, panel: Panel, heat_map: HeatMap, scale: ScalarMappable) -> None:
    cells = panel.grid(heat_map.unit)
    # Empty messages are traffic too: they take the lowest colour, which a logarithm would deny.
    shown = cells if heat_map.scale == "signed" else np.maximum(cells, scale.norm.vmin)
    colours = scale.to_rgba(shown)
    side = len(cells)
    edge = side * panel.width - 0.5
    ax.imshow(colours, extent=(-0.5, edge, edge, -0.5), interpolation="none")
    ax.set(ylabel=heat_map.axes[0], xlabel=heat_map.axes[1])
    ax.set_title(printable(panel.title), loc="left", fontsize=12, fontweight="bold")
    ax.set_title(panel.subtitle, loc="right", fontsize=9, color=FAINT_INK)
    ax.spines[:].set_visible(False)
    ax.tick_params(which="both", length=0, labelsize=9)
    if heat_map.labels and side <= _RULED_CELLS and panel.width == 1:
        labels = [printable(label)[:20] for label in heat_map.labels]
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
    if not len(panel.rows):
        ax.text(
            0.5,
            0.5,
            panel.blank or heat_map.blank,
            ha="center",
            va="center",
            transform=ax.transAxes,
        )
    elif side <= _LABELLED_CELLS:
        _label_cells(ax, cells, colours, heat_map)


def _label_cells(ax: Axes, cells: Grid, colours: Grid, heat_map: HeatMap) -> None:
    for row, column in np.argwhere(~np.isnan(cells)):
        light = colours[row, column, :3] @ (0.299, 0.587, 0.114) > 0.55
        ax.text(
            column,
            row,
            heat_map.short(cells[row, column]).replace(" ", " " if len(cells) < 6 else "\n"),
            ha="center",
            va="center",
            fontsize=min(11, 66 / len(cells)),
            color=INK if light else "white",
        )


def _draw_key(figure: Figure, beside: Axes, heat_map: HeatMap, scale: ScalarMappable) -> None:
    bar = figure.colorbar(scale, cax=beside.inset_axes((1.05, 0.1, 0.04, 0.9)))
    bar.outline.set_visible(False)
    labels = {"log": "{}, log scale", "signed": "change in {}, log scale", "linear": ""}
    bar.set_label(labels[heat_map.scale].format(heat_map.unit))
    if heat_map.scale == "log":
        bar.ax.yaxis.set_major_locator(LogLocator(numticks=12))
    bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: heat_map.short(value)))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.ax.tick_params(labelsize=9)
    beside.legend(
        handles=[Patch(facecolor=BLANK, edgecolor="#c8c8c4", label=heat_map.blank)],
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
