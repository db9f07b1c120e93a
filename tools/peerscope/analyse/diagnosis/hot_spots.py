"""A pair or a rank whose own messages stand far above three quarters of the rest."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.pricing import NOTABLE_BYTES, priced
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import Network
from peerscope.model import Job, Pairs, Traffic
from peerscope.model.amounts import OWN_KINDS
from peerscope.model.arrays import Floats, Ints
from peerscope.model.loads import BETWEEN_NODES, BYTES, ENDS, WITHIN_NODE
from peerscope.wording import ROUNDING, percent, size

FEWEST_RANKS = 4
_HOT_RANK_RATIO = 3
_HOT_PAIR_RATIO = 5
_TO_OTHERS = [WITHIN_NODE, BETWEEN_NODES]


def hot_spots(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    """What a collective sends is its algorithm's affair."""
    if job.recorded.sum() < FEWEST_RANKS:
        return
    loads = job.totals.sent.own_loads
    if (total := int(loads.totals[BYTES, _TO_OTHERS].sum())) < NOTABLE_BYTES:
        return
    network = Network.of(job)
    whole = network.longest(job)

    top = job.totals.sent.own_top
    ends, most = [int(top.source[0]), int(top.destination[0])], int(top.bytes[0])
    # The exact figures take another pass, and can only raise the usual.
    usual = upper_quartile(job, job.totals.sent.own_largest, without=ends)
    if most >= max(NOTABLE_BYTES, _HOT_PAIR_RATIO * usual):
        usual = upper_quartile(job, _busiest_link(job.traffic(*OWN_KINDS)), without=ends)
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
        alone = job.totals.loads(Traffic.of_pairs(job.ranks, top))
        seconds = float(network.seconds(job, alone).max())
        yield priced(found, tree, seconds * (1 - usual / most), in_proportion_to=whole)

    sent, received = (loads.by_rank(end, BYTES, _TO_OTHERS) for end in ENDS)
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
        seconds = float(network.seconds(job, loads)[rank]) * (unexplained - usual) / load
        yield priced(found, tree, seconds, in_proportion_to=whole)


def _busiest_link(traffic: Traffic) -> Ints:
    def of_part(pairs: Pairs) -> Pairs:
        pairs = pairs.take(pairs.source != pairs.destination)
        return pairs.take(np.argsort(pairs.bytes))

    most = np.zeros(traffic.size, np.int64)
    for pairs in traffic.each_part(of_part):
        # Of several values for one place, the last stays.
        for end in (pairs.source, pairs.destination):
            most[end] = np.maximum(most[end], pairs.bytes)
    return most


def upper_quartile(job: Job, of_rank: Ints | Floats, without: list[int]) -> int:
    others = job.recorded.copy()
    others[without] = False
    place = (3 * int(others.sum()) - 1) // 4
    return int(np.partition(of_rank[others], place)[place])
