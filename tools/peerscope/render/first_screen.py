"""The report as one screen of text."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from peerscope import progress
from peerscope.render.blocks import Block, Sentences, Table
from peerscope.render.sections import FIRST, IN_BRIEF
from peerscope.render.text import render_text

_LINES = 50
_LONGEST_SENTENCE = 700
_MOST_ITEMS = 10
_MORE = "Add --full for every table, or -o report.html for a page with pictures."


def first_screen(blocks_of: Callable[[str], list[Block]]) -> str:
    """What must be on it, cut to fit; then the diagnosis's evidence and the main tables."""
    first = {one.title: blocks_of(one.title) for one in progress.track(FIRST, "analysing")}
    for most in range(_MOST_ITEMS, 0, -1):
        shown = {title: [_cut(block, most) for block in blocks] for title, blocks in first.items()}
        if _fits(shown):
            break
    for title in [*_evidence(first.values()), *(one.title for one in IN_BRIEF)]:
        if title not in shown and _fits(shown | {title: blocks_of(title)}):
            shown[title] = blocks_of(title)
    return _text(shown)


def _evidence(sections: Iterable[list[Block]]) -> Iterator[str]:
    """The best for each diagnosis."""
    for blocks in sections:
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


def _text(shown: dict[str, list[Block]]) -> str:
    return f"{render_text(shown.items())}\n{_MORE}\n"


def _fits(shown: dict[str, list[Block]]) -> bool:
    return _text(shown).count("\n") <= _LINES
