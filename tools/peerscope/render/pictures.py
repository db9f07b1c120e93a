"""What all pictures share: formats, colours and titles."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from peerscope.errors import PeerscopeError
from peerscope.wording import printable

FORMATS = (".png", ".svg", ".pdf")

INK, FAINT_INK = "#1f2328", "#59636e"
# Users' names are text, never mathematics between dollar signs.
_STYLE = {"text.parse_math": False, "text.color": INK, "font.size": 10}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise PeerscopeError(f"{path}: a picture's name must end in {', '.join(FORMATS)}")


def drawn(draw: Callable[[], Figure], name: Path) -> bytes:
    """In the format that the name ends in."""
    check_format(name)
    with rc_context(_STYLE), BytesIO() as file:
        draw().savefig(file, format=name.suffix[1:].lower(), dpi=150)
        return file.getvalue()


def caption(figure: Figure, title: str, note: str) -> None:
    if title:
        room = int(figure.get_figwidth() * 10)
        title = printable(title)
        figure.suptitle(title if len(title) <= room else title[: room - 1] + "…", fontsize=11)
    figure.supxlabel(note or " ", fontsize=8, color=FAINT_INK, x=0.01, ha="left")
