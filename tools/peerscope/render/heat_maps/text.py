"""A heat map as text, in tenths of its largest value."""

from collections.abc import Iterator

import numpy as np

from peerscope.render.heat_maps import HeatMap

SIDE = 16
# The mark and the ANSI background of each tenth, from yellow to red.
_LEVELS = tuple(zip("123456789#", (230, 229, 228, 227, 220, 214, 208, 202, 196, 160), strict=True))


def lines(heat_map: HeatMap, coloured: bool) -> Iterator[str]:
    """Of its first panel. There are none if that is empty."""
    panel = heat_map.panels[0]
    cells = np.nan_to_num(panel.grid(heat_map.unit))
    if not (largest := cells.max()):
        return
    firsts = range(0, panel.size, panel.width)
    lasts = [min(first + panel.width, panel.size) - 1 for first in firsts]
    labels = [f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True)]
    room, margin = len(str(lasts[-1])) + 2, max(map(len, labels)) + 2

    def shown(value: float) -> str:
        if not (tenths := round(len(_LEVELS) * value / largest)):
            return ".".center(room)
        mark, colour = _LEVELS[tenths - 1]
        text: str = mark.center(room)
        return f"\x1b[30;48;5;{colour}m{text}\x1b[0m" if coloured else text

    yield f"{panel.subtitle}: # is {heat_map.short(largest)}, and digits are tenths of that"
    # A column of several ranks is headed by its first and last, so that neither takes the blame.
    for heads in [firsts, *[lasts] * (panel.width > 1)]:
        lead = "to" if heads is lasts else ""
        yield f"{lead:>{margin}} {''.join(str(one).center(room) for one in heads)}".rstrip()
    for label, row in zip(labels, cells.tolist(), strict=True):
        yield f"{label.rjust(margin)} {''.join(map(shown, row))}".rstrip()
    if heat_map.note:
        most = panel.values[heat_map.unit].argmax()
        pair = f"row {panel.rows[most]}, column {panel.columns[most]}"
        yield f"  {heat_map.note} The longest of all is in {pair}."
