"""Traffic by communicator, freed ones included."""

from collections.abc import Iterator

from peerscope.analyse.summary import Communicator, communicators
from peerscope.model import Job
from peerscope.model.amounts import LIBRARY_COMMUNICATORS
from peerscope.render.blocks import (
    Block,
    Section,
    Table,
    amount_cells,
    amounts_json,
    count_cell,
    size_cell,
)


def _blocks(job: Job) -> Iterator[Block]:
    if found := communicators(job):
        kinds = job.kinds if job.splits_communicators else ["collective"]
        busy = sum(any(one.traffic.values()) or one.collective_calls > 0 for one in found)
        yield Table(
            ["name", "ranks", *kinds, "coll. calls", ""],
            [
                [
                    one.name,
                    count_cell(one.ranks),
                    *(amount_cells(one.traffic) or [size_cell(one.collective_bytes)]),
                    count_cell(one.collective_calls),
                    "freed" if one.freed else "",
                ]
                for one in found
            ],
            text_rows=min(max(busy, 1), 4),
        )


def _entry(job: Job, one: Communicator) -> dict[str, object]:
    entry = {
        "name": one.name,
        "traffic": amounts_json(one.traffic),
        "ranks": one.ranks,
        "collectives": {"calls": one.collective_calls, "bytes": one.collective_bytes},
    }
    if job.splits_communicators:
        entry |= {"freed": one.freed, "library": one.name == LIBRARY_COMMUNICATORS}
    return entry


def _json(job: Job) -> dict[str, object]:
    entries = [_entry(job, one) for one in communicators(job)]
    return {"communicators": entries} if entries or job.splits_communicators else {}


SECTION = Section("Communicators", _blocks, _json)
