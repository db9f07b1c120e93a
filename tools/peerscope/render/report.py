"""The report in each of its formats."""

import json
from collections.abc import Callable, Mapping, Sequence

from peerscope import progress
from peerscope.model import Job
from peerscope.render.blocks import Section
from peerscope.render.html import render_html
from peerscope.render.text import render_text
from peerscope.wording import counted

SCHEMA = 1


def as_text(job: Job, chosen: Sequence[Section]) -> str:
    sections = progress.track([one for one in chosen if one.in_text], "analysing")
    return render_text((section.title, section.blocks(job)) for section in sections)


def as_json(job: Job, chosen: Sequence[Section]) -> str:
    report: dict[str, object] = {"schema": SCHEMA}
    for section in progress.track(chosen, "analysing"):
        report |= section.json(job)
    return dump_json(report)


def as_html(job: Job, chosen: Sequence[Section]) -> str:
    sections = progress.track(chosen, "analysing")
    title = job.launch.command or counted(job.ranks, "rank")
    return render_html(title, ((section.title, section.blocks(job)) for section in sections))


def dump_json(document: Mapping[str, object]) -> str:
    return json.dumps(document, indent=2) + "\n"


FORMATS: dict[str, Callable[[Job, Sequence[Section]], str]] = {
    "text": as_text,
    "json": as_json,
    "html": as_html,
}
