"""The matrix of waits as a heat map in text."""

from collections.abc import Iterator

from peerscope.analyse import waits
from peerscope.model.critical_path import CriticalPath
from peerscope.wording import duration

_SIDE = 16
# The mark and the ANSI background of each tenth, from yellow to red.
_LEVELS = tuple(zip("123456789#", (230, 229, 228, 227, 220, 214, 208, 202, 196, 160), strict=True))


def binning_note(width: int) -> str:
    return f"Each cell shows the longest wait among {width} × {width} ranks." if width > 1 else ""


def text_lines(path: CriticalPath, ranks: int, coloured: bool) -> Iterator[str]:
    cells, width = waits.matrix(path, ranks, _SIDE)
    if not (longest := cells.max()):
        return
    labels = [str(row * width) for row in range(len(cells))]
    room = len(labels[-1]) + 2

    def shown(seconds: float) -> str:
        if not (tenths := round(len(_LEVELS) * seconds / longest)):
            return ".".center(room)
        mark, colour = _LEVELS[tenths - 1]
        text: str = mark.center(room)
        return f"\x1b[30;48;5;{colour}m{text}\x1b[0m" if coloured else text

    yield f"Rows wait for columns: # is {duration(longest)}, and digits are tenths of that"
    yield (" " * (room + 1) + "".join(label.center(room) for label in labels)).rstrip()
    for label, row in zip(labels, cells.tolist(), strict=True):
        yield f"{label.rjust(room)} {''.join(map(shown, row))}".rstrip()
    if width > 1:
        yield f"  {binning_note(width)}"
