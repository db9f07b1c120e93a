"""Messages that are slow or badly placed."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse import placement
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.pricing import NOTABLE_BYTES, priced
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import FABRIC, SHARED_MEMORY, Network, uses_tcp
from peerscope.model import SENT_KINDS, Amount, Job, Traffic
from peerscope.model.change import Change
from peerscope.model.job import MOST_PLACED_ROWS
from peerscope.model.loads import BETWEEN_NODES, MESSAGES, SENT, WITHIN_NODE
from peerscope.model.tables import Counters, Sizes
from peerscope.wording import ROUNDING, counted, percent, size

# From this size on, one copy is quicker than two.
_LARGE_BYTES = 2**16
_PLACEMENT_SAVING = 0.2


def slow_transport(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    set_up, network = job.set_up, Network.of(job)
    within, between = uses_tcp(job)
    devices = [node.devices for node in set_up.nodes.values()]
    between = between and bool(devices) and all(devices)
    if not (within or between):
        return
    better = Network(SHARED_MEMORY, FABRIC if between else network.between)
    loads, slow = job.totals.sent.loads, [WITHIN_NODE] * within + [BETWEEN_NODES] * between
    if not (amount := Amount(*loads.totals[:, slow].sum(axis=1).tolist())):
        return
    now, then = (one.longest(job) for one in (network, better))
    where = "within a node" if within else f"between nodes that have {devices[0][0]}"
    setting = "UCX_TLS" if set_up.pml == "ucx" else "btl"
    value = {**set_up.environment, **set_up.parameters}.get(setting)
    because = f", because {setting} is {value}" if value else ""
    spell = Spelling.of(job)
    if set_up.pml == "ucx":
        advice, change = "Unset UCX_TLS.", Change("all of UCX's transports", {}, {"UCX_TLS": "all"})
    elif within:
        change = Change("shared memory", {"btl": f"self,{spell.shared_memory},tcp"})
        allowed = spell.parameters(change.parameters)
        advice = (
            f"Allow shared memory: {f'{spell.without(setting)}, or ' if value else ''}use "
            f"{allowed}."
        )
    else:
        is_fabric = any(one.startswith(("hfi", "cxi", "rdmap", "efa")) for one in devices[0])
        change = Change("the fast network", {"pml": "cm" if is_fabric else "ucx"})
        advice = f"Use {spell.parameters(change.parameters)}"
        advice += f", and {spell.without(setting)}." if value else "."
    found = Diagnosis(
        "slow-transport",
        "Slow transport",
        listed(np.flatnonzero(loads.by_rank(SENT, MESSAGES, slow))),
        f"{size(amount.bytes)} in {counted(amount.messages, 'message')} went over "
        f"TCP {where}{because}.",
        advice,
        modelled=between,
        changes=[change],
    )
    yield priced(found, tree, now - then, remains=then)


def no_single_copy(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    """Shared memory then copies a large message twice. One copy saves half at most."""
    spell = Spelling.of(job)
    if not job.set_up.lacks_single_copy or spell.shared_memory not in job.set_up.within_node:
        return
    if not job.totals.sums.histograms[:, _LARGE_BYTES.bit_length() :].any():
        return

    def of_part(_: Counters, sizes: Sizes) -> Sizes:
        large = sizes.take((sizes.bucket >= _LARGE_BYTES.bit_length()) & (sizes.peer >= 0))
        return large.take(job.node_of_rank[large.rank] == job.node_of_rank[large.peer])

    large = Sizes.join(list(job.totals.each_part(of_part)))
    volume = np.bincount(large.rank, large.messages * 1.5 * 2.0 ** (large.bucket - 1), 1)
    if volume.max() < NOTABLE_BYTES:
        return
    name = "btl_vader_single_copy_mechanism" if spell.major < 5 else "smsc"
    value = job.set_up.parameters.get(name)
    found = Diagnosis(
        "slow-transport",
        "Slow transport",
        listed(np.flatnonzero(volume)),
        f"{counted(int(large.messages.sum()), 'large message')} went through shared memory without "
        f"a single-copy mechanism{f', because {name} is {value}' if value else ''}.",
        f"{spell.without(name)[0].upper()}{spell.without(name)[1:]}."
        if value
        else "Allow cross-memory attach: in a container with the capability SYS_PTRACE and one "
        "namespace for all ranks, and elsewhere with kernel.yama.ptrace_scope at 0 or 1.",
        is_upper_bound=True,
        changes=[Change("single copies", {name: "cma"})],
    )
    typical, whole = volume.max() / SHARED_MEMORY.bandwidth, Network.of(job).longest(job)
    yield priced(found, tree, float(typical) / 2, in_proportion_to=float(max(whole, typical)))


def poor_placement(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    """Another placement on the same nodes would save much of the traffic between them."""
    if not (job.spans_nodes and job.partitioner) or job.totals.counts.rows > MOST_PLACED_ROWS:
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
    now = network.seconds(job, job.totals.loads(Traffic.of_pairs(job.ranks, crossing))).max()
    yield priced(
        found, tree, float(now) * (1 - after / before), in_proportion_to=network.longest(job)
    )
