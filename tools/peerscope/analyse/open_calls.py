"""The calls that unfinished ranks are inside, and the peers without which those cannot return."""

from dataclasses import dataclass

import numpy as np

from peerscope.model import Job
from peerscope.model.arrays import Floats, Ints, Mask, ramps, run_starts
from peerscope.model.progress import ANY_SOURCE, ANY_TAG, CallFlag
from peerscope.model.unfinished import NO_PEER, Calls, Ends

# A shorter wait is what any job shows when it is stopped at a random moment.
STUCK_SECONDS = 1.0

_BOTH_WAYS = int(CallFlag.SENDS | CallFlag.RECEIVES)
_CALLS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class OpenCalls:
    """Each rank's oldest. Arrays have an entry for each."""

    calls: Calls
    began: Floats  # since its rank started MPI
    is_stuck: Mask
    has_partner: Mask  # a peer is at the other end of one of its messages
    awaited: tuple[Ints, Ints]  # the distinct pairs of a stuck rank and a peer, in order


def open_calls(job: Job) -> OpenCalls:
    unfinished, seen = job.unfinished, job.unfinished.seen
    rows = unfinished.chief_rows[unfinished.chief.has(CallFlag.INSIDE)]
    calls = unfinished.calls_at(rows)
    first, count = np.zeros((2, job.ranks + 1), np.int32)
    first[calls.rank] = np.searchsorted(unfinished.ends.call, rows.astype(np.int32))
    count[calls.rank] = np.maximum(calls.listed, 1)
    is_stuck = calls.seconds >= STUCK_SECONDS
    takes_any = calls.has(CallFlag.ANY_ONE)
    takes_any |= unfinished.is_of(calls, lambda name: name.endswith(("any", "some")))
    has_partner, pairs = np.zeros(len(calls), np.bool_), [np.zeros((2, 0), np.int32)]
    for start in range(0, len(calls), _CALLS_AT_ONCE):
        part = slice(start, start + _CALLS_AT_ONCE)
        some = calls.take(part)
        lengths = count[some.rank]
        ends, rank = (
            unfinished.ends.take(ramps(first[some.rank], lengths, 1)),
            ramps(some.rank, lengths),
        )
        starts, is_met = run_starts(rank), _is_met(ends, rank, unfinished.ends, first, count)
        has_partner[part] = np.logical_or.reduceat(is_met, starts)
        # A wait whose requests are not known has the peer of its thread's last call that had one.
        guess = np.where(ends.has(CallFlag.WAITS), ends.last_peer, NO_PEER)
        peer = np.where(
            is_met, NO_PEER, np.where(ends.has(_BOTH_WAYS), ends.peer, guess).clip(NO_PEER)
        )
        has_choice = np.minimum.reduceat(peer, starts) != np.maximum.reduceat(peer, starts)
        has_choice |= some.pending_count != some.listed
        is_needed = np.repeat(is_stuck[part] & ~(takes_any[part] & has_choice), lengths) & (
            peer >= 0
        )
        keys = np.unique(rank[is_needed].astype(np.int64) * job.ranks + peer[is_needed])
        pairs.append(np.array(np.divmod(keys, job.ranks), np.int32))
    began = seen.seconds[np.searchsorted(seen.rank, calls.rank)] - calls.seconds
    ranks, peers = np.concatenate(pairs, axis=1)
    return OpenCalls(calls, began, is_stuck, has_partner, (ranks, peers))


def _is_met(ends: Ends, rank: Ints, every: Ends, first: Ints, count: Ints) -> Mask:
    """Whether each has its message's other end. A rank has `count` of `every`, from `first` on."""
    peer, way = ends.peer.clip(NO_PEER), ends.flags & _BOTH_WAYS
    found = np.zeros(len(ends), np.bool_)
    rows, at = np.flatnonzero((way != 0) & (way != _BOTH_WAYS)), 0
    while len(rows := rows[count[peer[rows]] > at]):
        own, other = ends.take(rows), every.take(first[peer[rows]] + at)
        found[rows] |= (
            (other.group == own.group)
            & (other.communicator == own.communicator)
            & (other.flags & _BOTH_WAYS == way[rows] ^ _BOTH_WAYS)
            & ((other.peer == rank[rows]) | (other.peer == ANY_SOURCE))
            & ((own.tag == other.tag) | (own.tag == ANY_TAG) | (other.tag == ANY_TAG))
        )
        at += 1
    return found
