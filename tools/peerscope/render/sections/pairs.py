"""The busiest pairs, by all that was really sent."""

from collections.abc import Iterator
from dataclasses import fields

from peerscope.model import SENT_KINDS, Amount, Job, Kind, Pairs, Traffic
from peerscope.model.loads import BYTES
from peerscope.render.blocks import (
    Block,
    Note,
    Number,
    Section,
    Table,
    amount_cells,
    amounts_json,
    count_cell,
    size_cell,
)
from peerscope.wording import percent


def _top(job: Job) -> tuple[Pairs, int]:
    sent = job.totals.sent
    return sent.top, int(sent.loads.totals[BYTES].sum())


def _by_kind(job: Job, top: Pairs) -> list[dict[Kind, Amount]]:
    """For each pair, what the heat map of each kind shows."""
    traffics = {kind: job.traffic(kind) for kind in SENT_KINDS if kind in job.kinds}

    def amount(traffic: Traffic, source: int, destination: int) -> Amount:
        pairs = traffic.between(source, source + 1)
        pairs = pairs.take(pairs.destination == destination)
        return Amount(int(pairs.bytes.sum()), int(pairs.messages.sum()))

    return [{kind: amount(one, *row[:2]) for kind, one in traffics.items()} for row in top.rows()]


def _blocks(job: Job) -> Iterator[Block]:
    top, total = _top(job)
    if not len(top):
        return
    parts = _by_kind(job, top)
    kinds = [kind for kind in parts[0] if any(one[kind] for one in parts)]
    split = kinds if len(kinds) > 1 else []
    yield Table(
        ["from", "to", "bytes", "messages", "of all bytes", *split],
        [
            [
                Number(str(source)),
                Number(str(destination)),
                size_cell(size, int(top.bytes[0])),
                count_cell(messages),
                Number(percent(size, total)),
                *amount_cells({kind: part[kind] for kind in split}),
            ]
            for (source, destination, size, messages), part in zip(top.rows(), parts, strict=True)
        ],
        text_rows=3,
        complete=False,
    )
    if split:
        yield Note("Bytes and messages add up the kinds on the right. A heat map shows one kind.")
    elif kinds:
        yield Note(f"These pairs have only {kinds[0]} traffic.")


def _json(job: Job) -> dict[str, object]:
    keys, top = [field.name for field in fields(Pairs)], _top(job)[0]
    return {
        "top_pairs": [dict(zip(keys, row, strict=True)) for row in top.rows()],
        "top_pairs_by_kind": list(map(amounts_json, _by_kind(job, top))),
    }


SECTION = Section("Top pairs", _blocks, _json)
