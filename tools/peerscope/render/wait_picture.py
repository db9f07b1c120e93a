"""The matrix of waits as PNG, SVG or PDF. Its scale is linear: only the long waits matter."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from peerscope.analyse import waits
from peerscope.model.critical_path import CriticalPath
from peerscope.render.picture import NO_TRAFFIC, SIDE
from peerscope.render.wait_map import binning_note
from peerscope.wording import duration


def save(path: CriticalPath, ranks: int, file: Path) -> None:
    cells, width = waits.matrix(path, ranks, SIDE)
    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    ax = figure.add_subplot()
    edge = len(cells) * width - 0.5
    image = ax.imshow(
        np.where(cells > 0, cells, np.nan),
        cmap=colormaps["YlOrRd"].with_extremes(bad=NO_TRAFFIC),
        vmin=0,
        vmax=cells.max() or 1,
        extent=(-0.5, edge, edge, -0.5),
        interpolation="none",
    )
    ax.set(ylabel="waiting rank", xlabel="rank waited for")
    ax.set_title("Who waits for whom", loc="left", fontweight="bold")
    ax.spines[:].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True))
    figure.colorbar(image, format=FuncFormatter(lambda seconds, _: duration(seconds)), shrink=0.8)
    figure.supxlabel(f"Grey: no waiting. {binning_note(width)}", fontsize=8, x=0.01, ha="left")
    figure.savefig(file, dpi=150)
