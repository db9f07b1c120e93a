"""Jobs of many ranks, whose tables are filled in directly: storing each rank would take long."""

from dataclasses import fields, replace

import numpy as np
from made_up import MadeUp

import peerscope
from peerscope.model.critical_path import CriticalPath, PathTimes, ThreadTimes, Waits
from peerscope.model.timing import Course, Spent, Timing, Usage


def sparse(job):
    """Only the ranks that sent something are stored."""
    return peerscope.load(job.write(without=set(range(job.ranks)) - job.senders))


def with_times(computing, seconds, per_node):
    """Ranks are dealt to the nodes in turn, so their order is not the nodes'."""
    ranks = np.arange(len(computing))
    zeros, nodes = np.zeros_like(ranks), -(-len(ranks) // per_node)
    elapsed, in_mpi = zeros + round(seconds * 1e9), np.rint((seconds - computing) * 1e9).astype(int)
    known = {"rank": ranks, "elapsed": elapsed, "observed": elapsed, "busy_threads": zeros + 1}
    usage = Usage(*(known.get(one.name, zeros) for one in fields(Usage)))
    spent = Spent(ranks, zeros, zeros, zeros, in_mpi, zeros)
    timing = Timing(
        spent, usage, Course(ranks, elapsed, in_mpi, *[zeros] * 4), [""], None, usage, ranks
    )
    job = sparse(MadeUp(len(ranks)).add(0, 1, 8))
    names = [f"cn{node:03}" for node in range(nodes)]
    return replace(job, timing=timing, nodes=names, node_of_rank=ranks % nodes, caveats=[])


def all_waiting_for(slow, ranks):
    """Rank r waits for 1 s and r us."""
    every, second = np.arange(ranks), np.full(ranks, 10**9)
    others, zeros = np.delete(every, slow)[::-1], np.zeros(ranks, int)
    path = CriticalPath(
        names=["", "MPI_Barrier"],
        threads=ThreadTimes(every, zeros, zeros, second),
        paths=PathTimes(every, zeros, zeros + 1, *[2 * second] * 6),
        waits=Waits(others, zeros[1:] + slow, zeros[1:] + 1, zeros[1:] - 1, 10**9 + 1000 * others),
        sites=[],
        shares={slow: 2.0},
        calls={},
        peak_bytes={0: 1},
        has_openmp=False,
        missing=[],
    )
    return replace(sparse(MadeUp(ranks).add(0, 1, 8)), critical_path=path, caveats=[])
