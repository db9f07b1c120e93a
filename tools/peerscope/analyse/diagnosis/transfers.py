"""Messages that are slow, many or badly placed."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse import placement, summary
from peerscope.analyse.diagnosis.budget import Budget
from peerscope.analyse.diagnosis.cost import NOTABLE_BYTES, priced
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.network import FABRIC, SHARED_MEMORY, Network, uses_tcp
from peerscope.model import SENT_KINDS, Job
from peerscope.model.arrays import Ints, Mask, sum_by
from peerscope.model.tables import COLLECTIVE_FLOWS, USER_AND_INTERNAL, Flow
from peerscope.wording import counted, percent, size

_TRANSPORT_SHARE = 0.05
_TINY_BUCKETS = 9
_TINY_BYTES = summary.bucket_range(_TINY_BUCKETS)[0]
_FLOOD_MESSAGES = 10_000
_FLOOD_PER_SECOND = 100
_FLOOD_SHARE = 0.2
# What an interpreter adds to each call, outside MPI.
_INTERPRETER_SECONDS = 0.5e-6
_PLACEMENT_SAVING = 0.2


def slow_transport(job: Job, budget: Budget | None) -> Iterator[Diagnosis]:
    set_up, network = job.set_up, Network.of(job)
    within, between = uses_tcp(job)
    devices = [node.devices for node in set_up.nodes.values()]
    between = between and all(devices)
    if not (within or between):
        return
    better = Network(SHARED_MEMORY, FABRIC if between else network.between)
    pairs = job.traffic(*SENT_KINDS).pairs
    apart = job.node_of_rank[pairs.source] != job.node_of_rank[pairs.destination]
    slow = pairs.take(np.where(apart, between, within) & (pairs.source != pairs.destination))
    if not len(slow):
        return
    now, then = (float(one.seconds(job).max()) for one in (network, better))
    where = "within a node" if within else f"between nodes that have {devices[0][0]}"
    setting = "UCX_TLS" if set_up.pml == "ucx" else "btl"
    value = {**set_up.environment, **set_up.parameters}.get(setting)
    because = f", because {setting} is {value}" if value else ""
    if set_up.pml == "ucx":
        advice = "Unset UCX_TLS."
    elif within:
        shared = "vader" if (job.launch.openmpi or "4").startswith("4") else "sm"
        advice = f"Allow shared memory: leave out --mca btl, or use --mca btl self,{shared},tcp."
    else:
        advice = "Use --mca pml ucx (for Omni-Path or Slingshot, --mca pml cm), and no --mca btl."
    found = Diagnosis(
        "slow-transport",
        "Slow transport",
        listed(np.unique(slow.source)),
        f"{size(slow.bytes.sum())} in {counted(int(slow.messages.sum()), 'message')} went over "
        f"TCP {where}{because}.",
        advice,
    )
    yield from priced(found, budget, now - then, remains=then, share=_TRANSPORT_SHARE)


def small_messages(job: Job, budget: Budget | None) -> Iterator[Diagnosis]:
    """Most of a rank's calls are tiny, and it makes a flood of them."""
    sends, is_lower_bound = _tiny_sends(job)
    collectives, commonest = _tiny_collectives(job)
    accesses = _tiny_calls(
        job, np.isin(job.totals.counters.flow, (Flow.RMA_SENT, Flow.RMA_FETCHED))
    )
    counts = sends + collectives + accesses
    rank = int(counts.argmax())
    if counts[rank] < max(_FLOOD_MESSAGES, _FLOOD_PER_SECOND * (job.launch.seconds or 0)):
        return
    if collectives[rank] > max(sends[rank], accesses[rank]):
        evidence = (
            f"Rank {rank} makes {collectives[rank]:,} collective calls of under "
            f"{size(_TINY_BYTES)}, most of them {commonest}."
        )
        advice = "Each pays the full latency: put several values into one call, or call less often."
    elif accesses[rank] > sends[rank]:
        evidence = (
            f"Rank {rank} makes {accesses[rank]:,} one-sided calls of under {size(_TINY_BYTES)}."
        )
        advice = "Each pays the full latency: move more with each, and flush less often."
    else:
        count, total = int(sends.sum()), job.total("user").messages
        if 2 * count < total:
            return
        bound = "at least " if is_lower_bound else ""
        evidence = (
            f"{bound.capitalize()}{count:,} of {counted(total, 'user message')} "
            f"({percent(count, total)}) are under {size(_TINY_BYTES)}, and rank {rank} alone sends "
            f"{bound}{sends[rank]:,}."
        )
        advice = "Each pays the full latency: pack them into fewer."
    ranks = listed(np.flatnonzero(counts >= counts[rank] / 2))
    found = Diagnosis("small-messages", "Tiny messages", ranks, evidence, advice)
    steps = sends + accesses + collectives * max(np.log2(job.ranks), 1)
    network = Network.of(job)
    link = SHARED_MEMORY if budget and budget.has_fast_links else network.slowest(job)
    typical = float(steps.max()) * link.latency
    pairs = job.traffic(*SENT_KINDS).pairs
    volume = np.bincount(pairs.source, pairs.bytes, 1).max() / link.bandwidth
    around = counts[rank] * _INTERPRETER_SECONDS if job.set_up.is_interpreted else 0.0
    yield from priced(found, budget, typical, remains=volume, share=_FLOOD_SHARE, outside=around)


def _tiny_sends(job: Job) -> tuple[Ints, bool]:
    sizes = job.totals.sizes
    tiny = (sizes.bucket < _TINY_BUCKETS) & (sizes.flow != Flow.INTERNAL)
    counts = sum_by(sizes.rank[tiny], sizes.messages[tiny], job.ranks)
    if not (sizes.flow == USER_AND_INTERNAL).any():
        return counts, False
    internal = job.traffic("internal").pairs
    return np.maximum(counts - sum_by(internal.source, internal.messages, job.ranks), 0), True


def _tiny_collectives(job: Job) -> tuple[Ints, str]:
    """A collective's calls stand under a peer that is no rank. Rooted ones count at their root."""
    counters = job.totals.counters
    rows = np.isin(counters.flow, COLLECTIVE_FLOWS) & (counters.peer < 0) & (counters.bytes >= 0)
    if not job.splits_communicators or not rows.any():
        return np.zeros(job.ranks, np.int64), ""
    # One whose counts differ from peer to peer has its bytes under the peers.
    by_peer = np.isin(counters.flow, COLLECTIVE_FLOWS) & (counters.peer >= 0)
    large = by_peer & (counters.bytes // _TINY_BYTES >= np.maximum(counters.messages, 1))
    rows &= ~np.isin(counters.cause, counters.cause[large])
    rows &= counters.bytes // _TINY_BYTES < counters.messages
    names = job.totals.names
    commonest = sum_by(counters.cause[rows], counters.messages[rows], len(names)).argmax()
    return _tiny_calls(job, rows), names[int(commonest)]


def _tiny_calls(job: Job, rows: Mask) -> Ints:
    counters = job.totals.counters
    rows = rows & (counters.bytes // _TINY_BYTES < counters.messages)
    # A fetch also counts as an empty message to its target.
    rows &= (counters.flow != Flow.RMA_SENT) | (counters.bytes > 0)
    return sum_by(counters.rank[rows], counters.messages[rows], job.ranks)


def poor_placement(job: Job, budget: Budget | None) -> Iterator[Diagnosis]:
    """Another placement on the same nodes would save much of the traffic between them."""
    if not (job.spans_nodes and job.partitioner):
        return
    pairs = job.traffic(*SENT_KINDS).pairs
    nodes = placement.equal_nodes(job, len(job.nodes))
    before = placement.bytes_between_nodes(pairs, nodes.present)
    worthwhile = max(NOTABLE_BYTES, _PLACEMENT_SAVING * before)
    if min(before, placement.most_saving(pairs, nodes)) < worthwhile:
        return
    better = placement.place(pairs, nodes, job.partitioner, quick=True)
    after = better.after_bytes
    if before - after < worthwhile:
        return
    crossing = pairs.take(nodes.present[pairs.source] != nodes.present[pairs.destination])
    found = Diagnosis(
        "placement",
        "Placement",
        listed(np.unique(crossing.source)),
        f"{size(before)} crosses between the {len(job.nodes):,} nodes; placing the ranks otherwise "
        f"would leave {size(after)}, {percent(before - after, before)} less.",
        "`peerscope place RUN -o RANKFILE` writes a rankfile.",
    )
    # The ranks of a node share its link.
    busiest = np.bincount(nodes.present[crossing.source], crossing.bytes).max()
    now = float(busiest) / Network.of(job).between.bandwidth
    yield from priced(found, budget, now * (1 - after / before), in_proportion_to=now)
