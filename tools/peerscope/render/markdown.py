"""Blocks as Markdown with tables, as GitHub and GitLab read it."""

import re
from collections.abc import Iterable, Iterator

from peerscope.render.blocks import Block, Note, Number, Sentences, Table
from peerscope.wording import printable

# An underscore inside a word, as in MPI_Send, means nothing. The last two would start a link.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# No escape stops "@name" from calling a person, or "#1" from linking to an issue. A joiner does.
_REFERENCE = re.compile(r"[@#!](?=\w)")


def escaped(text: str) -> str:
    """Users' text, so that it stays text."""
    text = _REFERENCE.sub("\\g<0>\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", printable(text)))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render_markdown(parts: Iterable[tuple[str, Iterable[Block]]]) -> str:
    """Each part is a title and its blocks. A part with nothing to show is left out."""
    paragraphs = []
    for title, blocks in parts:
        if shown := [text for block in blocks if (text := "\n".join(_lines(block)))]:
            paragraphs += [f"#### {escaped(title)}", *shown]
    return "\n\n".join(paragraphs) + "\n"


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Note):
        yield escaped(block.text)
    elif isinstance(block, Sentences):
        yield from (f"- {escaped(item)}" for item in block.items)
    elif isinstance(block, Table) and block.rows:
        yield _row(map(escaped, block.columns))
        yield _row(
            "---:" if any(isinstance(cell, Number) for cell in column) else "---"
            for column in zip(*block.rows, strict=True)
        )
        for row in block.rows:
            yield _row(escaped(cell.text if isinstance(cell, Number) else cell) for cell in row)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
