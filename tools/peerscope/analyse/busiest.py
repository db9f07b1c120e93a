"""The traffic of the busiest rank, which is what a job waits for."""

import numpy as np

from peerscope.model import Amount, Pairs, Traffic, Value
from peerscope.model.arrays import MAX_COUNT, Ints, compact, exact_sum, sum_by
from peerscope.model.traffic import VALUES


def busiest(traffic: Traffic) -> Amount:
    """The most that one rank sends, or that one receives. Each value may be another rank's."""
    loads = np.zeros((len(VALUES), 2, traffic.size), np.int64)
    for ends in traffic.each_part(_of_ends):
        for end, (ranks, sums) in enumerate(ends):
            loads[:, end, ranks] += sums
    return Amount(*(_most(traffic, value, one) for value, one in zip(VALUES, loads, strict=True)))


def _of_ends(pairs: Pairs) -> list[tuple[Ints, Ints]]:
    """For sources and destinations: the ranks, and the sums of each value."""
    return [
        (ranks, np.array([sum_by(which, pairs.values(one), len(ranks)) for one in VALUES]))
        for ranks, which in map(compact, (pairs.source, pairs.destination))
    ]


def _most(traffic: Traffic, value: Value, loads: Ints) -> int:
    """`loads` has what each rank sends in single pairs, and what it receives."""
    members = traffic.members
    if len(traffic.spreads):
        # Multiplied by the peers, counts can pass 64 bits.
        longest = int((traffic.spreads.stop - traffic.spreads.start).max())
        most = int(loads.max()) + exact_sum(traffic.spreads.values(value)) * longest
        loads = loads.astype(object if most > MAX_COUNT else np.int64)
        first, last = traffic.spreads.start.min(), traffic.spreads.stop.max()
        members = members[first:last]
        inside = members >= 0
        inside_before = np.append(0, np.cumsum(inside))
        for incoming in set(traffic.spreads.incoming.tolist()):
            spreads = traffic.spreads.take(traffic.spreads.incoming == incoming)
            start, stop = spreads.start - first, spreads.stop - first
            each = spreads.values(value)
            peers = inside_before[stop] - inside_before[start]
            np.add.at(loads[incoming], spreads.rank, each.astype(loads.dtype) * peers)
            steps = sum_by(start, each, len(members) + 1) - sum_by(stop, each, len(members) + 1)
            of_member = np.cumsum(steps)[:-1][inside]
            loads[1 - incoming] += sum_by(members[inside], of_member, traffic.size).astype(
                loads.dtype
            )
    return int(loads.max())
