"""A pair or a rank whose own messages stand far above three quarters of the rest."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.pricing import NOTABLE_BYTES, priced
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import Network
from peerscope.model import Job, Pairs
from peerscope.model.arrays import Ints, sum_by
from peerscope.wording import ROUNDING, percent, size

FEWEST_RANKS = 4
_HOT_RANK_RATIO = 3
_HOT_PAIR_RATIO = 5


def hot_spots(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    """What a collective sends is its algorithm's affair."""
    if job.recorded.sum() < FEWEST_RANKS:
        return
    pairs = job.traffic("user", "rma").pairs
    pairs = pairs.take(pairs.source != pairs.destination)
    if (total := int(pairs.bytes.sum())) < NOTABLE_BYTES:
        return
    network = Network.of(job)
    whole = float(network.seconds(job).max())

    top = int(pairs.bytes.argmax())
    ends, most = [int(pairs.source[top]), int(pairs.destination[top])], int(pairs.bytes[top])
    usual = upper_quartile(job, _busiest_link(pairs, job.ranks), without=ends)
    hot_pair = most >= max(NOTABLE_BYTES, _HOT_PAIR_RATIO * usual)
    if hot_pair:
        apart = job.node_of_rank[ends[0]] != job.node_of_rank[ends[1]]
        found = Diagnosis(
            "hot-spot",
            "Hot pair",
            listed(ends),
            f"Rank {ends[0]} sends {size(most)} to rank {ends[1]}, {percent(most, total)} of the "
            "application's own bytes; most other ranks' busiest link carries at most "
            f"{size(usual)}.",
            f"Keep the two on one node, or spread that exchange. {ROUNDING}"
            if apart or not job.nodes
            else "Spread that exchange over more ranks, or send only what is needed.",
        )
        seconds = float(network.seconds(job, pairs.take(np.array([top]))).max())
        yield priced(found, tree, seconds * (1 - usual / most), in_proportion_to=whole)

    sent = sum_by(pairs.source, pairs.bytes, job.ranks)
    received = sum_by(pairs.destination, pairs.bytes, job.ranks)
    rank = int((sent + received).argmax())
    load = int(sent[rank] + received[rank])
    usual = upper_quartile(job, sent + received, without=[rank])
    unexplained = load - 2 * most if hot_pair and rank in ends else load
    if unexplained >= max(NOTABLE_BYTES, _HOT_RANK_RATIO * usual):
        found = Diagnosis(
            "hot-spot",
            "Hot rank",
            [rank],
            f"Rank {rank} sends {size(sent[rank])} and receives {size(received[rank])}; "
            f"most other ranks move at most {size(usual)}.",
            "Spread its share, or use a collective where it serves the others one by one. "
            + ROUNDING,
        )
        seconds = float(network.seconds(job, pairs)[rank]) * (unexplained - usual) / load
        yield priced(found, tree, seconds, in_proportion_to=whole)


def _busiest_link(pairs: Pairs, ranks: int) -> Ints:
    matrix = pairs.matrix(ranks)
    links: Ints = np.maximum(*(matrix.max(axis=axis).toarray().ravel() for axis in (0, 1)))
    return links


def upper_quartile(job: Job, of_rank: Ints, without: list[int]) -> int:
    others = job.recorded.copy()
    others[without] = False
    values = np.sort(of_rank[others])
    return int(values[(3 * len(values) - 1) // 4])
