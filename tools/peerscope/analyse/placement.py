"""Map ranks to nodes so that few bytes cross between nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerscope import progress, sparse
from peerscope.errors import PeerscopeError
from peerscope.model import Job, Pairs
from peerscope.model.arrays import Ints, count_within
from peerscope.model.job import NO_PARTITIONER, Partitioner
from peerscope.model.tables import UNKNOWN
from peerscope.wording import counted

# Held to exact sizes, Scotch cannot move a boundary and leaves ragged ones. With a little slack
# it finds flat ones, and the few ranks too many are cheap to move afterwards.
_IMBALANCES = (None, 0.01, 0.03, 0.1, 0)
# The fewest tries, the most, and the edges in all of them together.
_THOROUGH = (2, 40, 4_000_000)
_QUICK = (1, 5, 500_000)
_SWAPPED_VERTICES = 256


@dataclass(frozen=True)
class Nodes:
    """Where ranks may go, and where they are now."""

    slots: Ints
    present: Ints  # the node of each rank
    recorded: bool  # if not, `present` is block placement


@dataclass(frozen=True)
class Placement:
    before_bytes: int
    after_bytes: int
    node_of_rank: Ints


def equal_nodes(job: Job, count: int) -> Nodes:
    """`count` nodes: those of the run if it had that many, or else evenly filled ones."""
    if not 1 <= count <= job.ranks:
        raise PeerscopeError(
            f"cannot place {counted(job.ranks, 'rank')} on {counted(count, 'node')}: "
            f"choose from 1 to {job.ranks:,} nodes"
        )
    if knows_nodes(job) and len(job.nodes) == count:
        return Nodes(np.bincount(job.node_of_rank), job.node_of_rank, recorded=True)
    slots = job.ranks // count + (np.arange(count) < job.ranks % count)
    return Nodes(slots, _blocks(slots, job.ranks), recorded=False)


def listed_nodes(job: Job, names: Sequence[str], slots: Ints) -> Nodes:
    """The nodes of a hostfile. The run's own placement is the present one if it fits them."""
    if slots.sum() < job.ranks:
        raise PeerscopeError(
            f"the hostfile has {counted(int(slots.sum()), 'slot')}, "
            f"too few for {counted(job.ranks, 'rank')}"
        )
    if knows_nodes(job) and 1 < len(job.nodes) <= len(names):
        used = np.bincount(job.node_of_rank)
        by_size = np.argsort(-slots, kind="stable")[np.argsort(np.argsort(-used, kind="stable"))]
        index = {name: node for node, name in enumerate(names)}
        by_name = np.array([index.get(name, UNKNOWN) for name in job.nodes])
        for host in (by_name, by_size):
            if UNKNOWN not in host and (used <= slots[host]).all():
                return Nodes(slots, host[job.node_of_rank], recorded=True)
    return Nodes(slots, _blocks(slots, job.ranks), recorded=False)


def knows_nodes(job: Job) -> bool:
    return UNKNOWN not in job.node_of_rank


def bytes_between_nodes(pairs: Pairs, node_of_rank: Ints) -> int:
    return int(pairs.bytes[node_of_rank[pairs.source] != node_of_rank[pairs.destination]].sum())


def most_saving(pairs: Pairs, nodes: Nodes) -> int:
    """A quick upper bound on what any placement saves: a rank has only so many neighbours."""
    matrix = pairs.matrix(len(nodes.present))
    neighbours = np.minimum(np.diff(matrix.indptr), nodes.slots.max())
    local = np.minimum(matrix.max(axis=1).toarray().ravel() * 1.0 * neighbours, matrix.sum(axis=1))
    return int(local.sum()) - int(pairs.bytes.sum()) + bytes_between_nodes(pairs, nodes.present)


def place(
    pairs: Pairs, nodes: Nodes, partition: Partitioner | None, quick: bool = False
) -> Placement:
    """The best of several tries, or the present placement if none beats it."""
    before = bytes_between_nodes(pairs, nodes.present)
    best = Placement(before, before, nodes.present)
    if not before:
        return best
    if partition is None:
        raise PeerscopeError(NO_PARTITIONER)

    # The fewest nodes that hold the job. Vertices without edges stand for their spare slots.
    ranks = len(nodes.present)
    by_size = np.argsort(-nodes.slots, kind="stable")
    chosen = np.sort(by_size[: int(np.searchsorted(np.cumsum(nodes.slots[by_size]), ranks)) + 1])
    sizes = np.minimum(nodes.slots[chosen], ranks)
    graph = pairs.take(pairs.source != pairs.destination).matrix(int(sizes.sum()))
    graph = graph + graph.T

    shuffle = np.random.default_rng(0)
    fewest, most, edges = _QUICK if quick else _THOROUGH
    tries = min(max(edges // graph.nnz, fewest), most)
    for attempt in progress.track(range(tries), "placing"):
        imbalance = _IMBALANCES[attempt % len(_IMBALANCES)]
        # Scotch is run deterministically, so another try needs the vertices in another order.
        order = shuffle.permutation(graph.shape[0]) if attempt else np.arange(graph.shape[0])
        shuffled = graph[order][:, order] if attempt else graph
        part = partition(shuffled, sizes, imbalance)[np.argsort(order)]
        part = _fit(graph, part, sizes)
        if len(part) <= _SWAPPED_VERTICES:
            part = _swap(graph, part)
        node_of_rank = chosen[part[:ranks]]
        if (after := bytes_between_nodes(pairs, node_of_rank)) < best.after_bytes:
            best = Placement(before, after, node_of_rank)
    return best


def slot_of_rank(node_of_rank: Ints) -> Ints:
    """Each rank's position among those of its node."""
    slots = np.zeros(len(node_of_rank), np.int64)
    slots[np.argsort(node_of_rank, kind="stable")] = count_within(np.bincount(node_of_rank))
    return slots


def _blocks(slots: Ints, ranks: int) -> Ints:
    return np.searchsorted(np.cumsum(slots), np.arange(ranks), side="right")


def _fit(graph: "sparse.csr_array", part: Ints, sizes: Ints) -> Ints:
    """Move vertices out of parts that are too large, cheapest first, until all have their size."""
    spare = sizes - np.bincount(part, minlength=len(sizes))
    while (spare < 0).any():
        movable = np.flatnonzero(spare[part] < 0)
        edges = graph[movable].tocoo()
        ties = sparse.csr_array(
            (edges.data, (edges.row, part[edges.col])), (len(movable), len(sizes))
        )
        ties = ties.tocoo()
        at_home = np.zeros(len(movable), np.int64)
        home = ties.col == part[movable[ties.row]]
        at_home[ties.row[home]] = ties.data[home]

        # A vertex may go to a part with room that it has ties to, or else to the emptiest.
        room = spare[ties.col] > 0
        rows = np.append(ties.row[room], np.arange(len(movable)))
        targets = np.append(ties.col[room], np.full(len(movable), spare.argmax()))
        losses = at_home[rows] - np.append(ties.data[room], np.zeros_like(at_home))
        # Each move changes the losses of the next, so only half are made on these figures.
        moves = (1 - spare[spare < 0].sum()) // 2
        cheapest = np.argsort(losses, kind="stable")
        for vertex, target in zip(movable[rows[cheapest]], targets[cheapest], strict=True):
            if spare[part[vertex]] < 0 < spare[target]:
                spare[part[vertex]] += 1
                spare[target] -= 1
                part[vertex] = target
                if not (moves := moves - 1):
                    break
    return part


def _swap(graph: "sparse.csr_array", part: Ints) -> Ints:
    """Swap two vertices for as long as that helps. Scotch halves, which suits few parts badly."""
    weights = graph.toarray().astype(float)
    while True:
        ties = weights @ (part[:, None] == part)
        moving = ties - ties.diagonal()[:, None]
        gains = moving + moving.T - 2 * weights
        # Anything smaller may be a rounding error, and be swapped back for ever.
        if gains.max() <= 1e-12 * weights.sum():
            return part
        one, other = np.unravel_index(gains.argmax(), gains.shape)
        part[[one, other]] = part[[other, one]]
