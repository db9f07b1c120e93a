"""The report as one screen of text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from peerscope.render.blocks import Block, Part, Sentences, Table
from peerscope.render.sections import FIRST, IN_BRIEF
from peerscope.render.text import render_text
from peerscope.wording import counted

LINES = 50
_LONGEST_SENTENCE = 700
_MOST_ITEMS = 10


def first_screen(parts: Sequence[Part]) -> str:
    """What must be on it, cut to fit; then the diagnosis's evidence and the main tables."""
    parts = [part for part in parts if render_text([part]).strip() or _has_table(part)]
    first = [part for part in parts if part[0] in [one.title for one in FIRST]]
    for most in range(_MOST_ITEMS, 0, -1):
        shown = {title: [_cut(block, most) for block in blocks] for title, blocks in first}
        if _fits(_text(parts, shown)):
            break
    others = dict(parts)
    for title in [*_evidence(first), *(one.title for one in IN_BRIEF)]:
        if title in others.keys() - shown and _fits(
            _text(parts, more := shown | {title: list(others[title])})
        ):
            shown = more
    return _text(parts, shown)


def _has_table(part: Part) -> bool:
    return any(isinstance(block, Table) and block.rows for block in part[1])


def _evidence(parts: Sequence[Part]) -> Iterator[str]:
    """The best for each diagnosis."""
    for _, blocks in parts:
        for block in blocks:
            if isinstance(block, Sentences):
                yield from (titles[0] for titles in block.evidence if titles)


def _cut(block: Block, most: int) -> Block:
    if isinstance(block, Table):
        return replace(block, text_rows=min(block.text_rows, most))
    if not isinstance(block, Sentences):
        return block
    items = [
        item if len(item) <= _LONGEST_SENTENCE else f"{item[:_LONGEST_SENTENCE]} ..."
        for item in block.items[:most]
    ]
    rest = [f"... and {len(block.items) - most:,} more"] if len(block.items) > most else []
    return replace(block, items=items + rest, evidence=block.evidence[:most])


def _text(parts: Sequence[Part], shown: dict[str, list[Block]]) -> str:
    text = render_text(shown.items())
    rest = len(parts) - len(shown)
    more = f"{counted(rest, 'more section')} and more rows" if rest else "more rows"
    return f"{text}\nAdd --full for {more}, or -o report.html for a page with pictures.\n"


def _fits(text: str) -> bool:
    return text.count("\n") <= LINES
