"""The traffic of the busiest rank, which is what a job waits for."""

import numpy as np

from peerscope.model import Amount, Traffic, Value
from peerscope.model.arrays import sum_by


def busiest(traffic: Traffic) -> Amount:
    """The most that one rank sends, or that one receives. Each value may be another rank's."""
    return Amount(_most(traffic, "bytes"), _most(traffic, "messages"))


def _most(traffic: Traffic, value: Value) -> int:
    pairs, members = traffic.pairs, traffic.members
    ends = (pairs.source, pairs.destination)
    loads = np.array([sum_by(end, pairs.values(value), traffic.size) for end in ends])
    if len(traffic.spreads):
        # Multiplied by the peers, counts can pass 64 bits.
        loads = loads.astype(object)
        first, last = traffic.spreads.start.min(), traffic.spreads.stop.max()
        members = members[first:last]
        inside = members >= 0
        inside_before = np.append(0, np.cumsum(inside))
        for incoming in set(traffic.spreads.incoming.tolist()):
            spreads = traffic.spreads.take(traffic.spreads.incoming == incoming)
            start, stop = spreads.start - first, spreads.stop - first
            each = spreads.bytes if value == "bytes" else spreads.messages
            peers = inside_before[stop] - inside_before[start]
            np.add.at(loads[incoming], spreads.rank, each.astype(object) * peers)
            steps = sum_by(start, each, len(members) + 1) - sum_by(stop, each, len(members) + 1)
            of_member = np.cumsum(steps)[:-1][inside]
            loads[1 - incoming] += sum_by(members[inside], of_member, traffic.size).astype(object)
    return int(loads.max())
