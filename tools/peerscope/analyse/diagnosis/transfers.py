"""Messages that are slow or badly placed."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse import placement
from peerscope.analyse.diagnosis.budget import Budget
from peerscope.analyse.diagnosis.cost import NOTABLE_BYTES, priced
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.network import FABRIC, SHARED_MEMORY, Network, uses_tcp
from peerscope.model import SENT_KINDS, Job
from peerscope.wording import ROUNDING, counted, percent, size

_TRANSPORT_SHARE = 0.05
_PLACEMENT_SAVING = 0.2


def slow_transport(job: Job, budget: Budget | None) -> Iterator[Diagnosis]:
    set_up, network = job.set_up, Network.of(job)
    within, between = uses_tcp(job)
    devices = [node.devices for node in set_up.nodes.values()]
    between = between and bool(devices) and all(devices)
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
        modelled=between,
    )
    yield from priced(found, budget, now - then, remains=then, share=_TRANSPORT_SHARE)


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
        f"`peerscope place RUN -o RANKFILE` writes a rankfile. {ROUNDING}",
    )
    network = Network.of(job)
    now, whole = (float(network.seconds(job, one).max()) for one in (crossing, pairs))
    yield from priced(found, budget, now * (1 - after / before), in_proportion_to=whole)
