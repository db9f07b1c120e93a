"""The busiest pairs, by all that was really sent."""

from collections.abc import Iterator
from dataclasses import fields

from peerscope.model import SENT_KINDS, Job, Pairs
from peerscope.model.arrays import largest
from peerscope.render.blocks import Block, Number, Section, Table, count_cell, size_cell
from peerscope.wording import percent

_LISTED = 20


def _top(job: Job) -> tuple[list[tuple[int, ...]], int]:
    pairs = job.traffic(*SENT_KINDS).pairs
    top = pairs.take(largest(pairs.bytes, _LISTED))
    return list(top.rows()), int(pairs.bytes.sum())


def _blocks(job: Job) -> Iterator[Block]:
    top, total = _top(job)
    if top:
        yield Table(
            ["from", "to", "bytes", "messages", "of all bytes"],
            [
                [
                    Number(str(source)),
                    Number(str(destination)),
                    size_cell(size, top[0][2]),
                    count_cell(messages),
                    Number(percent(size, total)),
                ]
                for source, destination, size, messages in top
            ],
            text_rows=3,
            complete=False,
        )


def _json(job: Job) -> dict[str, object]:
    keys = [field.name for field in fields(Pairs)]
    return {"top_pairs": [dict(zip(keys, row, strict=True)) for row in _top(job)[0]]}


SECTION = Section("Top pairs", _blocks, _json)
