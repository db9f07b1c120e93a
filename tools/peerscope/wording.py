"""Numbers and names as people read them."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import cast

_UNITS = ("B", "kB", "MB", "GB", "TB", "PB", "EB")
_LISTED_RANGES = 8
# Each with its seconds, and those from which it is used.
_TIME_UNITS = (
    ("h", 3600, 6000),
    ("min", 60, 1000),
    ("s", 1, 1),
    ("ms", 1e-3, 1e-3),
    ("us", 1e-6, 1e-6),
)

USE_NAMES = {
    "start_up": "starting up",
    "computing": "computing",
    "files": "on files",
    "kernel": "in the kernel",
    "asleep": "asleep",
    "mpi": "in MPI",
    "mpi_io": "in MPI-IO",
    "processor_wait": "waiting for a processor",
    "stopped": "stopped",
    "finished": "ended before other ranks",
    "shut_down": "shutting down",
    "unused": "cores left unused",
}
# For each cure that adds the same numbers up in another order.
ROUNDING = "That can change the rounding of reductions."


def size(count: float) -> str:
    """Bytes in decimal units: 512 B, 1.2 MB."""
    for unit in _UNITS:
        if abs(count) < 999.95 or unit == _UNITS[-1]:
            break
        count /= 1000
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def counted(count: int, noun: str) -> str:
    """1 rank, 2,048 ranks."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: float, whole: float) -> str:
    """A share that never rounds something to nothing, or most to all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 1:
        return "<1%"
    return ">99%" if 99 < share < 100 else f"{share:.0f}%"


def rank_list(ranks: Iterable[int]) -> str:
    """`rank 3` or `ranks 0-2, 7`, cut short if long. The ranks must ascend, and not repeat."""
    every = cast("Sequence[int]", ranks if hasattr(ranks, "__array__") else list(ranks))
    runs, start = list[str](), 0
    while start < len(every) and len(runs) < _LISTED_RANGES:
        # Within a run, a rank and its position rise together.
        stop = bisect(range(len(every)), every[start] - start, start, key=lambda at: every[at] - at)
        runs.append(f"{every[start]}" + f"-{every[stop - 1]}" * (stop - start > 1))
        start = stop
    text = ", ".join(runs) + f" and {len(every) - start:,} more" * (start < len(every))
    return f"rank {text}" if text.isdigit() else f"ranks {text}"


def printable(text: str) -> str:
    """Users' text with control characters escaped, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_parameters(function: str) -> str:
    """A C++ function's name alone."""
    return re.sub(r"(?<=[\w>])\((?!anonymous).*", "", function.replace("operator()", "operator"))


def choices(names: Iterable[str], limit: int = 10) -> str:
    """A list of valid names for an error message."""
    known = list(names)
    rest = f" and {len(known) - limit:,} more" if len(known) > limit else ""
    return (", ".join(map(repr, known[:limit])) + rest) or "none"


def duration_range(least: float, most: float) -> str:
    """2.10 s, or 2.10 s to 3.00 s."""
    return " to ".join(dict.fromkeys(map(duration, (least, most))))


def duration(seconds: float) -> str:
    """Three figures or more, in the unit that suits: 850 ns, 12.3 ms, 950 s, 22.5 min, 5.46 h."""
    for unit, length, least in _TIME_UNITS:
        if (value := abs(float(seconds)) / length) >= 0.9995 * least / length:
            return f"{seconds / length:,.{(value < 9.995) + (value < 99.95)}f} {unit}"
    return f"{seconds * 1e9:.0f} ns" if seconds else "0 s"
