"""Blocks as one self-contained HTML page."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import count

from peerscope.render.blocks import Block, Cell, Number, Part

_TABLE_ROWS = 500
# A table of more than the first number of rows opens with the second.
_OPEN_ROWS, _FOLDED_ROWS = 16, 10
# Only a word that is longer than this is ever broken. MPI's longest names are shorter.
_LONGEST_WORD = 36
_LONGEST_LINE = 24  # of a cell that never wraps
_BAR_LETTERS = 6
# Our own sentences quote commands. Any other backtick is a user's, and stays.
_COMMAND = re.compile(r"`((?:peerscope|run|site|ompi_info|strace|ulimit|--\w)[^`]*)`")


@dataclass(frozen=True)
class Page:
    """The menu has the titles of `rest`, and the questions of `chapters`."""

    title: str
    first: list[Part] = field(default_factory=list)  # the first screen
    beside: list[Part] = field(default_factory=list)  # its right half, if the window is wide
    rest: list[Part] = field(default_factory=list)
    chapters: list[tuple[str, list[Part]]] = field(default_factory=list)
    framed: bool = False  # for an iframe's srcdoc, and without a menu


def render_html(title: str, parts: Iterable[tuple[str, Iterable[Block]]]) -> str:
    """Each part is a title and its blocks. A part without blocks is left out."""
    return render_page(
        Page(title, rest=[(heading, shown) for heading, blocks in parts if (shown := list(blocks))])
    )


def render_page(page: Page) -> str:
    # Imported here so that the other formats work without it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("peerscope.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["a"] = lambda value, name: type(value).__name__ == name
    environment.filters.update(
        anchor=_anchor, fields=asdict, pieces=_COMMAND.split, wrapping=_wrapping
    )
    environment.globals.update(
        table_rows=_TABLE_ROWS,
        open_rows=_OPEN_ROWS,
        folded_rows=_FOLDED_ROWS,
        letters_across=_letters_across,
        next_number=count(1).__next__,
    )
    return environment.get_template("report.html").render(page=page)


def _anchor(title: str) -> str:
    return "-".join(["section", *re.findall(r"\w+", title.lower())])


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)


def _wrapping(text: str) -> str:
    """The class of a table's cell."""
    if _longest_word(text) > _LONGEST_WORD:
        return "overlong"
    return "wraps" if len(text) > _LONGEST_LINE else ""


def _letters_across(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> int:
    """The least width of a table whose words stay whole."""

    def letters(cell: Cell) -> int:
        if isinstance(cell, Number):
            return len(cell.text) + _BAR_LETTERS * (cell.share is not None)
        return min(max(_longest_word(cell), min(len(cell), _LONGEST_LINE)), _LONGEST_WORD)

    return sum(max(map(letters, column)) + 2 for column in zip(columns, *rows, strict=True))
