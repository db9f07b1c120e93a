"""Internal traffic by the call that caused it."""

from collections.abc import Iterator

from peerscope.analyse import summary
from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Table, count_cell, known, size_cell


def _blocks(job: Job) -> Iterator[Block]:
    if job.folder and (causes := summary.causes(job)):
        yield Table(
            ["cause", "asked for", "sent", "messages"],
            [
                [
                    cause.name,
                    "" if cause.asked_bytes is None else size_cell(cause.asked_bytes),
                    size_cell(cause.sent.bytes, causes[0].sent.bytes),
                    count_cell(cause.sent.messages),
                ]
                for cause in causes
            ],
            text_rows=4,
        )


def _json(job: Job) -> dict[str, object]:
    causes = [
        known(cause=cause.name, **vars(cause.sent), asked_bytes=cause.asked_bytes)
        for cause in summary.causes(job)
    ]
    return {"internal_by_cause": causes} if job.folder else {}


SECTION = Section("Internal traffic by cause", _blocks, _json)
