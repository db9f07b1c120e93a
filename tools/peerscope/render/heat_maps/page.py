"""A heat map in the HTML report, where it zooms. templates/heat_map.js draws it."""

from collections.abc import Mapping, Sequence

from peerscope.render.blocks import Widget
from peerscope.render.heat_maps import HeatMap, Panel

_EXACT_IN_JAVASCRIPT = 2**53

# What the reader may choose among: by scope and then by kind, a caption, and by grouping into ranks
# or nodes the position of the panel.
Views = Sequence[tuple[str, Mapping[str, tuple[str, Mapping[str, int]]]]]


def widget(name: str, heat_map: HeatMap, views: Views = ()) -> Widget:
    """One panel shows at a time. Without `views` it is the first."""
    caption = f"{heat_map.panels[0].subtitle}, summed over all calls."
    data = {
        "name": name,
        "axes": heat_map.axes,
        "blank": heat_map.blank,
        "rest": "peerscope waits --format json"
        if heat_map.unit == "seconds"
        else "peerscope matrix",
        "linear": heat_map.scale == "linear",
        "nodes": heat_map.labels,
        "views": views or [("", {"": (caption, {"rank": 0})})],
        "panels": list(map(_panel, heat_map.panels)),
    }
    return Widget("heat_map.html", data)


def _panel(panel: Panel) -> dict[str, object]:
    values = {
        unit: [n if n <= _EXACT_IN_JAVASCRIPT else str(n) for n in column.tolist()]
        for unit, column in panel.values.items()
    }
    shape = {"size": panel.size, "width": panel.width, "averaged": panel.averaged}
    return {
        **shape,
        "rows": panel.rows.tolist(),
        "columns": panel.columns.tolist(),
        "values": values,
    }
