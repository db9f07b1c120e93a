"""Very many small sends, collective calls or one-sided calls."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.diagnosis.budget import Budget
from peerscope.analyse.diagnosis.cost import priced
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.network import SHARED_MEMORY, Network
from peerscope.model import SENT_KINDS, Job
from peerscope.model.arrays import Ints, Mask, sum_by
from peerscope.model.tables import COLLECTIVE_FLOWS, USER_AND_INTERNAL, Flow
from peerscope.wording import ROUNDING, counted, percent, size

# Powers of two, as the histogram's buckets are. Only times can show that the second is too small.
_TINY_BYTES, _SMALL_BYTES = 256, 2048
_FLOOD_MESSAGES = 10_000
_FLOOD_PER_SECOND = 100
_FLOOD_SHARE = 0.2
# What an interpreter adds outside MPI to each message, with its receive and wait.
_INTERPRETER_SECONDS = 2e-6


def small_messages(job: Job, budget: Budget | None) -> Iterator[Diagnosis]:
    for limit in (_TINY_BYTES, _SMALL_BYTES) if budget else (_TINY_BYTES,):
        for found in _flood(job, budget, limit):
            yield found
            return


def _flood(job: Job, budget: Budget | None, limit: int) -> Iterator[Diagnosis]:
    """Most of a rank's calls are under the limit, and it makes very many."""
    sends, is_lower_bound = _tiny_sends(job, limit)
    collectives, commonest = _tiny_collectives(job, limit)
    one_sided = np.isin(job.totals.counters.flow, (Flow.RMA_SENT, Flow.RMA_FETCHED))
    accesses = _tiny_calls(job, one_sided, limit)
    counts = sends + collectives + accesses
    rank = int(counts.argmax())
    if counts[rank] < max(_FLOOD_MESSAGES, _FLOOD_PER_SECOND * (job.launch.seconds or 0)):
        return
    if collectives[rank] > max(sends[rank], accesses[rank]):
        evidence = (
            f"Rank {rank} makes {collectives[rank]:,} collective calls of under "
            f"{size(limit)}, most of them {commonest}."
        )
        advice = f"Each pays the full latency: put several values into one call. {ROUNDING}"
    elif accesses[rank] > sends[rank]:
        evidence = f"Rank {rank} makes {accesses[rank]:,} one-sided calls of under {size(limit)}."
        advice = "Each pays the full latency: move more with each, and flush only where needed."
    else:
        count, total = int(sends.sum()), job.total("user").messages
        if 2 * count < total:
            return
        bound = "at least " if is_lower_bound else ""
        evidence = (
            f"{bound.capitalize()}{count:,} of {counted(total, 'user message')} "
            f"({percent(count, total)}) are under {size(limit)}, and rank {rank} alone sends "
            f"{bound}{sends[rank]:,}."
        )
        advice = "Each pays the full latency: pack them into fewer."
    ranks = listed(np.flatnonzero(counts >= counts[rank] / 2))
    title = "Tiny messages" if limit == _TINY_BYTES else "Small messages"
    found = Diagnosis("small-messages", title, ranks, evidence, advice)
    steps = sends + accesses + collectives * max(np.log2(job.ranks), 1)
    network = Network.of(job)
    link = SHARED_MEMORY if budget and budget.has_fast_links else network.slowest(job)
    typical = float(steps.max()) * link.latency
    pairs = job.traffic(*SENT_KINDS).pairs
    volume = np.bincount(pairs.source, pairs.bytes, 1).max() / link.bandwidth
    around = counts[rank] * _INTERPRETER_SECONDS if job.set_up.is_interpreted else 0.0
    yield from priced(found, budget, typical, remains=volume, share=_FLOOD_SHARE, outside=around)


def _tiny_sends(job: Job, limit: int) -> tuple[Ints, bool]:
    sizes = job.totals.sizes
    tiny = (sizes.bucket < limit.bit_length()) & (sizes.flow != Flow.INTERNAL)
    counts = sum_by(sizes.rank[tiny], sizes.messages[tiny], job.ranks)
    if not (sizes.flow == USER_AND_INTERNAL).any():
        return counts, False
    internal = job.traffic("internal").pairs
    return np.maximum(counts - sum_by(internal.source, internal.messages, job.ranks), 0), True


def _tiny_collectives(job: Job, limit: int) -> tuple[Ints, str]:
    """A collective's calls stand under a peer that is no rank. Rooted ones count at their root."""
    counters = job.totals.counters
    rows = np.isin(counters.flow, COLLECTIVE_FLOWS) & (counters.peer < 0) & (counters.bytes >= 0)
    if not job.splits_communicators or not rows.any():
        return np.zeros(job.ranks, np.int64), ""
    # One whose counts differ from peer to peer has its bytes under the peers.
    by_peer = np.isin(counters.flow, COLLECTIVE_FLOWS) & (counters.peer >= 0)
    names = job.totals.names
    most_calls = np.ones(len(names), np.int64)
    np.maximum.at(most_calls, counters.cause[rows], counters.messages[rows])
    large = by_peer & (counters.bytes // limit >= most_calls[counters.cause])
    rows &= ~np.isin(counters.cause, counters.cause[large])
    rows &= counters.bytes // limit < counters.messages
    commonest = sum_by(counters.cause[rows], counters.messages[rows], len(names)).argmax()
    return _tiny_calls(job, rows, limit), names[int(commonest)]


def _tiny_calls(job: Job, rows: Mask, limit: int) -> Ints:
    counters = job.totals.counters
    rows = rows & (counters.bytes // limit < counters.messages)
    # A fetch also counts as an empty message to its target.
    rows &= (counters.flow != Flow.RMA_SENT) | (counters.bytes > 0)
    return sum_by(counters.rank[rows], counters.messages[rows], job.ranks)
