"""The report in each of its formats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from html import escape

from peerscope import progress
from peerscope.model import Job
from peerscope.render.blocks import Block, Part, Section, Sentences, Table
from peerscope.render.first_screen import first_screen
from peerscope.render.html import Page, render_page
from peerscope.render.json import SCHEMA, json_pieces
from peerscope.render.sections import BESIDE, FIRST, QUESTIONS, rank_times
from peerscope.render.text import render_text
from peerscope.wording import counted

_FULL_ROWS = 20


def as_text(job: Job, chosen: Sequence[Section]) -> str:
    """One screen."""
    return first_screen(_on_demand(job, [one for one in chosen if one.in_text]))


def as_full_text(job: Job, chosen: Sequence[Section]) -> str:
    def in_full(block: Block) -> Block:
        if isinstance(block, Table):
            return replace(block, text_rows=max(block.text_rows, _FULL_ROWS))
        return block

    parts = _parts(job, [one for one in chosen if one.in_text])
    return render_text((title, map(in_full, blocks)) for title, blocks in parts)


def as_summary(job: Job, chosen: Sequence[Section]) -> str:
    """The top of the first screen, as text."""
    return render_text(_parts(job, [one for one in chosen if one in FIRST])).rstrip()


def as_json(job: Job, chosen: Sequence[Section]) -> Iterator[str]:
    report: dict[str, object] = {"schema": SCHEMA}
    for section in progress.track(chosen, "analysing"):
        report |= section.json(job)
    return json_pieces(report)


def as_html(job: Job, chosen: Sequence[Section]) -> str:
    """What answers none of the questions is on the first screen."""
    left = dict(_parts(job, chosen))
    chapters = [(one, found) for one, of in QUESTIONS.items() if (found := _take(left, of))]
    beside = _take(left, BESIDE)
    return render_page(Page(_title(job), list(left.items()), beside, chapters=chapters))


def as_frame(job: Job, chosen: Sequence[Section]) -> str:
    """The first screen and the ranks' times, in an element that keeps to itself in any page."""
    wanted = (*FIRST, *BESIDE, rank_times.SECTION)
    left = dict(_parts(job, [one for one in chosen if one in wanted]))
    first, beside = _take(left, FIRST), _take(left, BESIDE)
    page = render_page(Page(_title(job), first, beside, list(left.items()), framed=True))
    return (
        f'<iframe title="peerscope" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'style="width:100%;height:680px;border:0;resize:vertical"></iframe>'
    )


def _title(job: Job) -> str:
    return job.launch.command or counted(job.ranks, "rank")


def _parts(job: Job, chosen: Sequence[Section]) -> list[Part]:
    """Those that have something to show."""
    blocks_of, sections = _on_demand(job, chosen), progress.track(chosen, "analysing")
    return [(one.title, blocks) for one in sections if (blocks := blocks_of(one.title))]


def _on_demand(job: Job, chosen: Sequence[Section]) -> Callable[[str], list[Block]]:
    """A section's blocks by its title. Only a section that has some is named as evidence."""
    sections = {one.title: one for one in chosen}

    @cache
    def blocks_of(title: str) -> list[Block]:
        return list(map(checked, sections[title].blocks(job))) if title in sections else []

    def checked(block: Block) -> Block:
        if not isinstance(block, Sentences):
            return block
        return replace(block, evidence=[list(filter(blocks_of, one)) for one in block.evidence])

    return blocks_of


def _take(parts: dict[str, Sequence[Block]], sections: Iterable[Section]) -> list[Part]:
    return [(one.title, parts.pop(one.title)) for one in sections if one.title in parts]


FORMATS: dict[str, Callable[[Job, Sequence[Section]], str | Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "html": as_html,
}
