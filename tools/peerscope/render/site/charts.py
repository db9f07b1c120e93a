"""What the site's page draws, in percent of each chart."""

import math
from collections.abc import Mapping
from datetime import date

from peerscope.model.site import Period, Totals
from peerscope.wording import counted, percent

_MOST_LABELS = 8
_LAST_LABEL = 90  # further right, it would be cut off
_GAP = 0.15  # of a column


def hours(core_hours: float) -> str:
    """Three figures or more: 0.0123, 12.3, 4,210."""
    if core_hours <= 0:
        return "0"
    return f"{core_hours:,.{min(max(2 - math.floor(math.log10(core_hours)), 0), 6)}f}"


def period_name(start: date, period: Period) -> str:
    return start.isoformat()[: 7 if period == "month" else None]


def trend_chart(trend: Mapping[date, Totals], period: Period) -> dict[str, object]:
    """A column of core-hours for each period, with the lost ones at its foot."""
    top = _round_up(max(one.core_hours for one in trend.values()))
    width = 100 / max(len(trend), _MOST_LABELS)
    every = math.ceil(len(trend) / _MOST_LABELS)
    columns = [
        {
            "x": round((place + _GAP / 2) * width, 3),
            "used": round(100 * sums.core_hours / top, 2),
            "lost": round(100 * sums.lost_core_hours / top, 2),
            "label": ""
            if place % every or place * width > _LAST_LABEL
            else period_name(start, period),
            "tip": f"{period} of {period_name(start, period)}: {counted(sums.jobs, 'job')}, "
            f"{hours(sums.lost_core_hours)} of {hours(sums.core_hours)} core-hours lost "
            f"({percent(sums.lost_core_hours, sums.core_hours)})",
        }
        for place, (start, sums) in enumerate(trend.items())
    ]
    return {
        "columns": columns,
        "width": round(width * (1 - _GAP), 3),
        "ticks": [f"{top * share:,.12g}" for share in (1, 0.5, 0)],
        "period": period,
    }


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value)
