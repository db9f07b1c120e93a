"""Each rank's time, as a picture by node and as tables."""

from collections.abc import Iterator

import numpy as np

from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Floats, Ints, run_starts
from peerscope.model.breakdown import Breakdown, Use
from peerscope.render.blocks import Block, Cell, Note, Number, Section, Table, Widget, count_cell
from peerscope.render.time_cells import time_cell
from peerscope.render.uses import LEAST_SHARE, LOOKS, text_bar
from peerscope.wording import counted, duration, printable

# A rank takes about 20 characters of the page.
_MOST_DRAWN = 2**17
_LISTED = 500
_TEXT_RANKS, _TEXT_WIDTH, _TEXT_NAME = 8, 60, 16


def _shown(each: Breakdown) -> dict[Use, Floats]:
    return {
        use: seconds
        for use, seconds in each.uses.items()
        if use == "computing" or seconds.max() >= LEAST_SHARE * each.seconds
    }


def _nodes(job: Job, each: Breakdown) -> Ints:
    """Of each timed rank, as positions in the job's `node_labels`."""
    return job.node_of_rank[each.ranks] % len(job.node_labels)


def _longest_of_groups(order: Ints, computing: Floats, size: int) -> Ints:
    """Of each `size` rows in `order`, the one that computes longest."""
    padded = np.append(order, np.full(-len(order) % size, order[-1])).reshape(-1, size)
    chosen: Ints = padded[np.arange(len(padded)), computing[padded].argmax(axis=1)]
    return chosen


def _rounded(seconds: Floats) -> list[float]:
    """To the figures that `duration` shows."""
    scale = 10.0 ** (2 - np.floor(np.log10(seconds.clip(1e-12, 100))))
    values, which = np.unique(np.rint(seconds * scale) / scale, return_inverse=True)
    shortest = [int(one) if one.is_integer() else one for one in values.tolist()]
    found: list[float] = np.array(shortest, object)[which].tolist()
    return found


def _picture(job: Job, each: Breakdown) -> Widget:
    nodes, labels = _nodes(job, each), job.node_labels
    order, stride = np.argsort(nodes, kind="stable"), -(-len(nodes) // _MOST_DRAWN)
    drawn = _longest_of_groups(order, each.uses["computing"], stride)
    ranks = each.ranks[drawn]
    data = {
        "seconds": each.seconds,
        "stride": stride,
        "ranks": None if np.array_equal(ranks, np.arange(len(ranks))) else ranks.tolist(),
        "nodes": [(labels[nodes[drawn[at]]], at) for at in run_starts(nodes[drawn]).tolist()],
        "parts": [
            LOOKS[use]._asdict() | {"seconds": _rounded(seconds[drawn])}
            for use, seconds in _shown(each).items()
        ],
    }
    return Widget("rank_times.html", data, list(_text_picture(job, each, order)))


def _text_picture(job: Job, each: Breakdown, order: Ints) -> Iterator[str]:
    size = -(-len(order) // _TEXT_RANKS)
    rows = _longest_of_groups(order, each.uses["computing"], size).tolist()
    labels, nodes = job.node_labels, _nodes(job, each)
    names = [printable(labels[nodes[row]])[-_TEXT_NAME:] for row in rows]
    for row, name in zip(rows, names, strict=True):
        shares = {use: float(seconds[row]) / each.seconds for use, seconds in each.uses.items()}
        rank = str(each.ranks[row]).rjust(len(str(job.ranks - 1)))
        yield f"{name.ljust(max(map(len, names)))}  rank {rank}  [{text_bar(shares, _TEXT_WIDTH)}]"
    if size > 1:
        yield f"Each line shows the rank that computes longest of {size:,}."


def _blocks(job: Job) -> Iterator[Block]:
    if (each := breakdown_of(job)) is None or len(each.ranks) < 2:
        return
    yield _picture(job, each)
    computing, labels, nodes = each.uses["computing"], job.node_labels, _nodes(job, each)
    most, least = (
        f"{duration(computing[row])} on rank {each.ranks[row]}"
        for row in (computing.argmax(), computing.argmin())
    )
    yield Note(f"Computing takes from {least} to {most}; the mean is {duration(computing.mean())}.")
    shown = _shown(each)
    rows: list[list[Cell]] = [
        [Number(str(each.ranks[row])), labels[nodes[row]]]
        + [time_cell(seconds[row]) for seconds in shown.values()]
        for row in np.argsort(-computing, kind="stable")[:_LISTED]
    ]
    columns = ["rank", "node", *(LOOKS[use].name for use in shown)]
    # In text the picture is enough, unless all is asked for.
    yield Table(columns, rows, text_rows=0, complete=len(rows) == len(computing))
    if len(rows) < len(computing):
        yield Widget(
            "hint.html", {"text": f"These compute longest of {counted(job.ranks, 'rank')}."}
        )


def _node_blocks(job: Job) -> Iterator[Block]:
    if (each := breakdown_of(job)) is None or len(job.nodes) < 2:
        return
    present, which, counts = np.unique(_nodes(job, each), return_inverse=True, return_counts=True)
    means = {use: np.bincount(which, seconds) / counts for use, seconds in _shown(each).items()}
    labels = job.node_labels
    rows: list[list[Cell]] = [
        [
            labels[present[row]],
            count_cell(counts[row]),
            *(time_cell(m[row]) for m in means.values()),
        ]
        for row in np.argsort(-means["computing"], kind="stable")[:_LISTED]
    ]
    columns = ["node", "ranks", *(LOOKS[use].name for use in means)]
    yield Table(columns, rows, text_rows=3, complete=len(rows) == len(present))
    if len(rows) < len(present):
        yield Note(f"These compute longest of {counted(len(present), 'node')}.")


SECTION = Section("Time by rank", _blocks)
BY_NODE = Section("Mean time by node", _node_blocks)
