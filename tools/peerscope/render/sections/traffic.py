"""The total of each kind."""

from collections.abc import Iterator

from peerscope.analyse import summary
from peerscope.model import Amount, Job
from peerscope.render.blocks import Block, Cell, Section, Table, amounts_json, count_cell, size_cell

MEANINGS = {
    "user": "the application's point-to-point messages",
    "internal": "what Open MPI sent on its behalf",
    "collective": "what collectives meant; sent as internal",
    "rma": "one-sided puts, gets and atomics",
}


def _row(name: str, amount: Amount, meaning: str) -> list[Cell]:
    mean: Cell = size_cell(amount.bytes // amount.messages) if amount.messages else ""
    return [name, size_cell(amount.bytes), count_cell(amount.messages), mean, meaning]


def _blocks(job: Job) -> Iterator[Block]:
    rows = [_row(kind, amount, MEANINGS[kind]) for kind, amount in summary.traffic(job).items()]
    rows += [
        _row(kind, amount, "with processes of other jobs, besides the above")
        for kind, amount in summary.other_jobs(job).items()
    ]
    yield Table(["kind", "bytes", "messages", "mean size", ""], rows, text_rows=len(rows))


def _json(job: Job) -> dict[str, object]:
    keys: dict[str, object] = {"traffic": amounts_json(summary.traffic(job))}
    if outside := summary.other_jobs(job):
        keys["traffic_with_other_jobs"] = amounts_json(outside)
    return keys


SECTION = Section("Traffic", _blocks, _json)
