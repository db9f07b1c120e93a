"""The component and the algorithm that served each collective."""

from collections.abc import Iterator

from peerscope.analyse.algorithms import in_ranges, sizes_of
from peerscope.model import Job
from peerscope.render.blocks import (
    Block,
    Note,
    Number,
    Section,
    Table,
    count_cell,
    known,
    size_cell,
)
from peerscope.wording import duration


def _blocks(job: Job) -> Iterator[Block]:
    if not (ranges := in_ranges(job.algorithms.served)):
        return
    whole = sum(one.seconds for one in ranges)
    yield Table(
        ["routine", "size", "component", "algorithm", "calls", "mean time", "sent"],
        [
            [
                *(one.routine, sizes_of(one), one.component, one.algorithm or ""),
                count_cell(one.calls),
                Number(duration(one.seconds), share=one.seconds / whole if whole else None),
                "" if one.bytes is None else size_cell(one.bytes),
            ]
            for one in ranges
        ],
        text_rows=4,
    )
    if not job.algorithms.sees_fallbacks and any(one.algorithm for one in ranges):
        yield Note(
            "These algorithms were chosen. This build of Open MPI does not show it if one hands a "
            "call on to another."
        )


def _json(job: Job) -> dict[str, object]:
    return known(algorithms=[known(**vars(one)) for one in job.algorithms.served] or None)


SECTION = Section("Algorithms of the collectives", _blocks, _json)
