"""How the uses of a rank's time look: as a bar, in words, and in the picture of the ranks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from peerscope.render.blocks import Widget
from peerscope.wording import USE_NAMES, percent


class Look(NamedTuple):
    name: str
    colour: str
    letter: str  # in text
    ink: str  # for figures on that colour


_DARK = "#1f2328"
# Computing is dark and MPI light, so that one slow rank stands out, in grey too.
LOOKS = {
    use: Look(USE_NAMES[use], *look)
    for use, look in {
        "start_up": ("#d9c9a3", "<", _DARK),
        "computing": ("#24764a", "#", "white"),
        "files": ("#e3b505", "f", _DARK),
        "kernel": ("#7fbf9b", "k", _DARK),
        "asleep": ("#34407a", "z", "white"),
        "mpi": ("#9cc3ec", "=", _DARK),
        "mpi_io": ("#8c613c", "+", "white"),
        "processor_wait": ("#c95f16", "~", "white"),
        "stopped": ("#a3213a", "x", "white"),
        "finished": ("#8b6bb1", ".", "white"),
        "shut_down": ("#cfd4da", ">", _DARK),
        "unused": ("#737c86", "_", "white"),
    }.items()
}

# A use with less of the time than this is not drawn.
LEAST_SHARE = 0.005
_TEXT_WIDTH = 96
_LEGEND_ENTRIES = 4  # in a line of text


def text_bar(amounts: Mapping[Any, float], width: int) -> str:
    shares = _shares(amounts)
    edges = np.rint(np.cumsum([0, *shares.values()]) * width).astype(int)
    return "".join(LOOKS[use].letter * n for use, n in zip(shares, np.diff(edges), strict=True))


def bar(core_hours: Mapping[Any, float]) -> Widget:
    """With its legend."""
    parts = [
        LOOKS[use]._asdict()
        | {"share": share, "percent": percent(share, 1), "amount": core_time(core_hours[use])}
        for use, share in _shares(core_hours).items()
        if share >= LEAST_SHARE
    ]
    entries = ["{letter} {name} {percent}".format(**part) for part in parts]
    starts = range(0, len(entries), _LEGEND_ENTRIES)
    legend = ["   ".join(entries[start : start + _LEGEND_ENTRIES]) for start in starts]
    lines = [f"[{text_bar(core_hours, _TEXT_WIDTH)}]", *legend]
    return Widget("core_hours.html", {"parts": parts}, lines)


def in_words(amounts: Mapping[Any, float]) -> str:
    """The largest first."""
    shares = sorted(_shares(amounts).items(), key=lambda item: -item[1])
    return ", ".join(f"{percent(s, 1)} {USE_NAMES[use]}" for use, s in shares if s >= LEAST_SHARE)


def core_time(hours: float) -> str:
    value, unit = (hours, "hours") if hours >= 0.1 else (3600 * hours, "seconds")
    return f"{value:,.0f} core-{unit}" if value >= 100 else f"{value:.3g} core-{unit}"


def _shares(amounts: Mapping[Any, float]) -> dict[str, float]:
    whole = sum(amounts.values()) or 1
    return {use: amounts[use] / whole for use in LOOKS if use in amounts}
