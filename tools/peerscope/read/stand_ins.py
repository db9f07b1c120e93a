"""Choose the ranks of a large job whose stacks and course over time are read.

Each other rank has one of them stand in for it, which spent its time and memory alike.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from peerscope.model.arrays import Floats, Ints, compact
from peerscope.model.job import SAMPLED_RANKS
from peerscope.model.tables import UNKNOWN

MOST_IN_DETAIL = 4096
_NODES, _RANKS = 96, 2048
_MOST_CLASSES = 256
_FINEST = 0.02


def choose(node_of_rank: Ints, timed: Ints, traits: Iterator[Floats]) -> Ints | None:
    """Each rank's stand-in; None if each is its own. A trait has a value from 0 to 1 for each of
    the `timed` ranks."""
    if (ranks := len(node_of_rank)) <= MOST_IN_DETAIL:
        return None
    chosen, steps = [0], []
    for trait in traits:
        chosen += timed[[trait.argmin(), trait.argmax()]].tolist()
        steps.append((trait.clip(0, 1) / _FINEST).astype(np.int8))
    alike = np.zeros(ranks, np.int32)
    alike[timed] = 1 + _classes(steps, len(timed))
    # Few nodes, since each has a tree of stacks to join; and the same ones at each reading.
    dice = np.random.default_rng(0)
    nodes = dice.permutation(node_of_rank.max() - UNKNOWN + 1)[: _NODES + 1] + UNKNOWN
    drawn = dice.permutation(np.flatnonzero(np.isin(node_of_rank, nodes)))[:_RANKS]
    some = np.union1d(chosen, drawn)
    first = np.full(alike.max() + 1, -1)
    first[alike[::-1]] = np.arange(ranks)[::-1]
    first[alike[some]] = -1
    some = np.append(some, first[first >= 0])
    some = some[np.argsort(alike[some], kind="stable")].astype(np.int32)
    counts = np.bincount(alike[some])
    which = (dice.random(ranks) * counts[alike]).astype(np.int32)
    stand_in: Ints = some[(np.cumsum(counts) - counts)[alike] + which]
    stand_in[some] = some
    return stand_in


def _classes(steps: Sequence[Ints], count: int) -> Ints:
    """Those in one have the same steps, which are made coarser until there are few."""
    for coarser in range(8):
        key = np.zeros(count, np.int64)
        for one in steps:
            low, high = int(one.min()) >> coarser, int(one.max()) >> coarser
            key = key * (high - low + 1) + ((one >> coarser) - low) if low < high else key
        classes, which = compact(key)
        if len(classes) <= _MOST_CLASSES:
            break
    return which


def caveats(stand_in: Ints | None) -> Iterator[str]:
    if stand_in is not None:
        count = np.count_nonzero(stand_in == np.arange(len(stand_in)))
        yield (
            f"{SAMPLED_RANKS} {count:,} ranks, each weighted for "
            "others that spent their time alike. Counts and each rank's times are whole."
        )
