"""What is worth a user's attention. docs/report.md states the thresholds.

A finding is a function from a job to sentences, listed in FINDERS.
"""

from collections.abc import Callable, Iterator

import numpy as np

from peerscope.analyse import placement, summary
from peerscope.analyse.times import time_in_mpi
from peerscope.analyse.waits import causes_of_waiting
from peerscope.model import SENT_KINDS, Job, Pairs
from peerscope.model.arrays import Ints, sum_by
from peerscope.model.tables import USER_AND_INTERNAL, Flow
from peerscope.wording import counted, percent, size

# Less than this is never worth acting on, however lopsided.
NOTABLE_BYTES = 1_000_000

_FEWEST_RANKS = 4
_HOT_RANK_RATIO = 3
_HOT_PAIR_RATIO = 5
_TINY_BUCKETS = 9
_FLOOD_MESSAGES = 10_000
_FLOOD_PER_SECOND = 100
_AMPLIFIED_RATIO = 2.5
_AMPLIFIED_SHARE = 0.1
_PLACEMENT_SAVING = 0.2


def findings(job: Job) -> list[str]:
    return [sentence for finder in FINDERS for sentence in finder(job)]


def hot_spots(job: Job) -> Iterator[str]:
    """A pair or a rank that stands far above three quarters of the rest."""
    if job.recorded.sum() < _FEWEST_RANKS:
        return
    pairs = job.traffic(*SENT_KINDS).pairs
    pairs = pairs.take(pairs.source != pairs.destination)
    if pairs.bytes.sum() < NOTABLE_BYTES:
        return
    total = int(pairs.bytes.sum())

    top = int(pairs.bytes.argmax())
    ends, most = [int(pairs.source[top]), int(pairs.destination[top])], int(pairs.bytes[top])
    usual = _upper_quartile(job, _busiest_link(pairs, job.ranks), without=ends)
    hot_pair = most >= max(NOTABLE_BYTES, _HOT_PAIR_RATIO * usual)
    if hot_pair:
        yield (
            f"Hot pair: rank {ends[0]} sends {size(most)} to rank {ends[1]}, "
            f"{percent(most, total)} of all bytes between ranks; most other ranks' busiest link "
            f"carries at most {size(usual)}. Keep the two on one node, or spread that exchange."
        )

    sent = sum_by(pairs.source, pairs.bytes, job.ranks)
    received = sum_by(pairs.destination, pairs.bytes, job.ranks)
    rank = int((sent + received).argmax())
    load = int(sent[rank] + received[rank])
    usual = _upper_quartile(job, sent + received, without=[rank])
    unexplained = load - 2 * most if hot_pair and rank in ends else load
    if unexplained >= max(NOTABLE_BYTES, _HOT_RANK_RATIO * usual):
        yield (
            f"Hot rank: rank {rank} sends {size(sent[rank])} and receives {size(received[rank])}; "
            f"most other ranks move at most {size(usual)}. "
            "Spread its share, or use a collective where it serves the others one by one."
        )


def _busiest_link(pairs: Pairs, ranks: int) -> Ints:
    matrix = pairs.matrix(ranks)
    links: Ints = np.maximum(matrix.max(axis=1).toarray()[:, 0], matrix.max(axis=0).toarray()[0])
    return links


def _upper_quartile(job: Job, of_rank: Ints, without: list[int]) -> int:
    others = job.recorded.copy()
    others[without] = False
    values = np.sort(of_rank[others])
    return int(values[(3 * len(values) - 1) // 4])


def tiny_messages(job: Job) -> Iterator[str]:
    """Most user messages are tiny, and some rank sends a flood of them."""
    sizes = job.totals.sizes
    tiny = (sizes.bucket < _TINY_BUCKETS) & (sizes.flow != Flow.INTERNAL)
    counts = sum_by(sizes.rank[tiny], sizes.messages[tiny], job.ranks)
    mixed = bool((sizes.flow == USER_AND_INTERNAL).any())
    if mixed:
        internal = job.traffic("internal").pairs
        counts = np.maximum(counts - sum_by(internal.source, internal.messages, job.ranks), 0)
    count, total, rank = int(counts.sum()), job.total("user").messages, int(counts.argmax())
    flood = max(_FLOOD_MESSAGES, _FLOOD_PER_SECOND * (job.launch.seconds or 0))
    if 2 * count >= total and counts[rank] >= flood:
        bound = "at least " if mixed else ""
        yield (
            f"Tiny messages: {bound}{count:,} of {counted(total, 'user message')} "
            f"({percent(count, total)}) are under {size(summary.bucket_range(_TINY_BUCKETS)[0])}, "
            f"and rank {rank} alone sends {bound}{counts[rank]:,}. "
            "Each pays the full latency: pack them into fewer."
        )


def amplified_collectives(job: Job) -> Iterator[str]:
    """A collective that sends far more than it was asked to, and enough to matter."""
    total = summary.sent_bytes(summary.traffic(job))
    for cause in summary.causes(job):
        sent, asked = cause.sent.bytes, cause.asked_bytes
        if asked and sent >= max(NOTABLE_BYTES, _AMPLIFIED_RATIO * asked, _AMPLIFIED_SHARE * total):
            yield (
                f"{cause.name}: {size(asked)} asked for, {size(sent)} sent ({sent / asked:.1f} "
                f"times as much, {percent(sent, total)} of all bytes). Its algorithm trades bytes "
                "for fewer steps: try larger calls, or another (ompi_info --param coll all -l 9)."
            )


def poor_placement(job: Job) -> Iterator[str]:
    """Another placement on the same nodes would save much of the traffic between them."""
    if not (job.spans_nodes and job.partitioner):
        return
    pairs = job.traffic(*SENT_KINDS).pairs
    nodes = placement.equal_nodes(job, len(job.nodes))
    before = placement.bytes_between_nodes(pairs, nodes.present)
    worthwhile = max(NOTABLE_BYTES, _PLACEMENT_SAVING * before)
    if min(before, placement.most_saving(pairs, nodes)) < worthwhile:
        return
    after = placement.place(pairs, nodes, job.partitioner, quick=True).after_bytes
    if before - after >= worthwhile:
        yield (
            f"Placement: {size(before)} crosses between the {len(job.nodes):,} nodes; placing the "
            f"ranks otherwise would leave {size(after)}, {percent(before - after, before)} less. "
            "`peerscope place RUN -o RANKFILE` writes a rankfile."
        )


FINDERS: tuple[Callable[[Job], Iterator[str]], ...] = (
    causes_of_waiting,
    time_in_mpi,
    hot_spots,
    tiny_messages,
    amplified_collectives,
    poor_placement,
)
