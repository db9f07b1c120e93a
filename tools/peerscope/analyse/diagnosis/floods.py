"""Very many small sends, collective calls or one-sided calls."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from peerscope.analyse.code import Code, code_of
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_rows
from peerscope.analyse.diagnosis.pricing import priced
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import Network
from peerscope.model import Job
from peerscope.model.arrays import Ints, sum_by
from peerscope.model.loads import BYTES, SENT
from peerscope.model.stacks import EMPTY
from peerscope.model.sums import SMALL_LIMITS
from peerscope.model.tables import USER_AND_INTERNAL
from peerscope.wording import ROUNDING, counted, percent, size

# Only times can show that the second is too small.
_TINY_BYTES, _SMALL_BYTES = SMALL_LIMITS
_FLOOD_MESSAGES = 10_000
_FLOOD_PER_SECOND = 100


def small_messages(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    for limit in (_TINY_BYTES, _SMALL_BYTES) if tree else (_TINY_BYTES,):
        for found in _flood(job, tree, limit):
            yield found
            return


def _flood(job: Job, tree: LossTree | None, limit: int) -> Iterator[Diagnosis]:
    """Most of a rank's calls are under the limit, and it makes very many."""
    sends, is_lower_bound = _tiny_sends(job, limit)
    collectives, commonest = _tiny_collectives(job, limit)
    accesses = job.totals.sums.small_accesses[SMALL_LIMITS.index(limit)]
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
    code = code_of(job)
    place = place_of(job, code.in_mpi if code else None, ranks)
    evidence = f"{evidence[:-1]}{in_place(job, place, '; {} of the time in MPI is from')}."
    found = Diagnosis("small-messages", title, ranks, evidence, advice)
    steps = sends + accesses + collectives * max(np.log2(job.ranks), 1)
    link = Network.of(job).slowest(job)
    volume = job.totals.sent.loads.by_rank(SENT, BYTES).max() / link.bandwidth
    found = priced(found, tree, float(steps.max()) * link.latency, remains=float(volume))
    if tree and code:
        found = replace(found, charges={**found.charges, "computing": _in_binding(tree, code)})
    yield located(found, place, stretch_of_rows(job, code.in_mpi if code else None))


def _in_binding(tree: LossTree, code: Code) -> float:
    """In mpi4py, and in the Python functions that do little else than call it."""
    is_binding = code.by_stack(
        [one.module.name.startswith("MPI.cpython") for one in code.stacks.frames]
    )
    is_python = code.by_stack([one.is_python for one in code.stacks.frames])
    binds = (code.innermost(is_binding) != EMPTY)[code.times.stack]
    caller = code.function[code.innermost(is_python)]
    own = code.computing & (is_python[code.times.stack] != 0)
    is_caller = (
        code.mean_seconds(binds & code.computing, caller) >= code.mean_seconds(own, caller) / 3
    )
    rows = binds | (own & is_caller[caller][code.times.stack])
    return float(tree.activities.computing_in(rows).mean())


def _tiny_sends(job: Job, limit: int) -> tuple[Ints, bool]:
    counts = job.totals.sums.small_sends[SMALL_LIMITS.index(limit)]
    if not job.totals.sums.histograms[USER_AND_INTERNAL].any():
        return counts, False
    internal = job.traffic("internal").pairs
    return np.maximum(counts - sum_by(internal.source, internal.messages, job.ranks), 0), True


def _tiny_collectives(job: Job, limit: int) -> tuple[Ints, str]:
    """A collective's calls stand under a peer that is no rank. Rooted ones count at their root."""
    sums, names = job.totals.sums, job.totals.names
    calls = sums.operations
    is_tiny = calls.bytes // limit < calls.messages
    if not job.splits_communicators or not is_tiny.any():
        return np.zeros(job.ranks, np.int64), ""
    # One whose counts differ from peer to peer has its bytes under the peers.
    for cause in np.flatnonzero(sums.most_to_a_peer >= limit):
        is_its = calls.cause == cause
        if sums.most_to_a_peer[cause] // limit >= calls.messages[is_its].max(initial=1):
            is_tiny &= ~is_its
    messages = calls.messages * is_tiny
    commonest = sum_by(calls.cause, messages, len(names)).argmax()
    return sum_by(calls.rank, messages, job.ranks), names[int(commonest)]
