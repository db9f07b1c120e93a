"""Blocks as plain text."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from peerscope.render.blocks import Block, Note, Number, Sentences, Table, Widget, Within
from peerscope.wording import printable

WIDTH = 100
_INDENT = "  "
_CELL_WIDTH = 48
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([mun]?s|min|h|[kMGTPE]?B)\b)")


def render_text(parts: Iterable[tuple[str, Iterable[Block]]]) -> str:
    """Each part is a title and its blocks. A part with nothing to show is left out."""
    paragraphs = []
    for title, blocks in parts:
        if lines := [line for block in blocks for line in _lines(block)]:
            paragraphs.append("\n".join([title, *lines]))
    return "\n\n".join(paragraphs) + "\n"


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Note):
        yield from _wrap(block.text, "")
    elif isinstance(block, Sentences):
        for item, titles in zip_longest(block.items, block.evidence):
            yield from _wrap(f"{item} Evidence: {', '.join(titles)}." if titles else item, "- ")
    elif isinstance(block, Widget):
        yield from (_INDENT + printable(line) for line in block.lines)
    elif isinstance(block, Table) and block.rows and block.text_rows:
        yield from _table(block)


def _wrap(text: str, bullet: str) -> list[str]:
    return [_INDENT + line for line in wrapped(text, bullet)]


def wrapped(text: str, bullet: str = "") -> list[str]:
    """Lines that fit under a title. A number keeps its unit."""
    lines = textwrap.wrap(
        _BEFORE_UNIT.sub("\N{NO-BREAK SPACE}", printable(text)),
        WIDTH - len(_INDENT),
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


def _table(table: Table) -> Iterator[str]:
    # One more row takes no more room than the line that says it is left out.
    hidden = len(table.rows) - table.text_rows
    rows = table.rows[: table.text_rows if hidden > 1 else None]
    texts = [[c.text if isinstance(c, Number) else _short(c) for c in row] for row in rows]
    for line, row in zip(texts, rows, strict=True):
        if table.wide and isinstance(row[-1], str):
            line[-1] = printable(row[-1])
    lines = [list(table.columns), *texts]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    right = [any(isinstance(cell, Number) for cell in column) for column in zip(*rows, strict=True)]
    for line in lines:
        cells = (
            text.rjust(width) if number else text.ljust(width)
            for text, width, number in zip(line, widths, right, strict=True)
        )
        yield (_INDENT + "  ".join(cells)).rstrip()
    if hidden > 1 and table.complete:
        yield f"{_INDENT}... and {hidden:,} more"


def _short(text: str) -> str:
    text = _INDENT * isinstance(text, Within) + printable(text)
    half = (_CELL_WIDTH - 3) // 2
    return text if len(text) <= _CELL_WIDTH else f"{text[:half]}...{text[-half:]}"
