"""Too few processors for the ranks or their threads, and processors left unused."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from peerscope.analyse.diagnosis.budget import NOTABLE_SECONDS, NOTABLE_SHARE, Budget
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.network import Network
from peerscope.analyse.losses import core_hours
from peerscope.model import SENT_KINDS, Job
from peerscope.model.arrays import Ints
from peerscope.model.set_up import processors_in
from peerscope.model.timing import HIDDEN, UsageFlag
from peerscope.wording import counted, percent, rank_list

# A rank that spins keeps its processor for this long while the one it waits for needs it.
_TIME_SLICE = 0.003
# Threads wait for each other's processor for this share of the run before it is a fault.
_THREADS_QUEUED = 0.25
_IDLE_SHARE = 0.25

# A program may also seed its random numbers, or cut its domain, by that number.
_OTHER_NUMBER = "Another number of {} can change rounding, and whatever depends on that number."


def _sharers(job: Job, ranks: Ints) -> Ints:
    """How many ranks have the very processors of each, itself included."""
    places = [(job.node_of_rank[rank], job.set_up.processors.get(rank)) for rank in ranks.tolist()]
    count = Counter(places)
    return np.array([count[place] for place in places], np.int64)


def _where(job: Job, rank: int) -> str:
    processors = job.set_up.processors.get(rank, "")
    name = "CPU" if processors.isdecimal() else "CPUs"
    return f"{name} {processors} of {job.nodes[job.node_of_rank[rank]]}"


def too_many_threads(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    """The cost is unknown: spinning threads cannot be told from working ones."""
    if job.timing is None or budget.seconds < NOTABLE_SECONDS:
        return
    usage = job.timing.usage
    processors, sharers = job.set_up.processor_counts(usage.rank), _sharers(job, usage.rank)
    each = processors // sharers
    guilty = (each > 0) & (usage.busy_threads > each)
    guilty &= usage.queued >= _THREADS_QUEUED * usage.observed
    if not guilty.any():
        return
    row = int(np.where(guilty, usage.queued, HIDDEN).argmax())
    ranks, rank = listed(usage.rank[guilty]), int(usage.rank[row])
    threads, others = int(usage.busy_threads[row]), len(ranks) - 1
    shared = f", which {counted(int(sharers[row]), 'rank')} share" if sharers[row] > 1 else ""
    # What they took from each other is not the fault of another process.
    budget.queued[guilty] = 0
    yield Diagnosis(
        "too-many-threads",
        "Too many threads",
        ranks,
        f"Rank {rank} has {threads} busy threads on {_where(job, rank)}{shared}, and on average "
        f"{usage.queued[row] / usage.observed[row]:.1f} of them wait for a processor."
        + (f" It is the same for {counted(others, 'other rank')}." if others else ""),
        f"Set OMP_NUM_THREADS={each[row]}, or give each rank {threads} cores with "
        f"--map-by slot:PE={threads}. {_OTHER_NUMBER.format('threads')}",
    )


def shared_cores(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    breakdown, queued = budget.breakdown, budget.queued
    waiting = queued >= NOTABLE_SHARE * budget.seconds
    if not waiting.any():
        return
    most = float(queued.max())
    if job.timing is not None and not (job.timing.usage.flags & UsageFlag.YIELDS).all():
        pairs = job.traffic(*SENT_KINDS).pairs
        most += _TIME_SLICE * np.bincount(pairs.destination, pairs.messages, 1).max()
    in_mpi = min(budget.transfer - Network.of(job).seconds(job).max(), most - budget.queueing)
    if not budget.is_notable(budget.queueing + max(in_mpi, 0)):
        return
    lost = budget.queueing + budget.take_transfer(in_mpi)
    # The rest of the time in MPI is not to be trusted either.
    budget.transfer = 0
    row = int(queued.argmax())
    evidence, advice = _crowd(job, int(breakdown.ranks[row]))
    share = percent(queued[row], breakdown.elapsed[row])
    yield Diagnosis(
        "shared-cores",
        "Shared cores",
        listed(breakdown.ranks[waiting]),
        f"{evidence}, and rank {breakdown.ranks[row]} waited for a processor {share} of the time.",
        advice,
        lost,
    )


def _crowd(job: Job, rank: int) -> tuple[str, str]:
    """Who took a rank's processors, and the cure."""
    if rank not in job.set_up.processors:
        return (
            "More threads were ready than there were processors",
            "Run no more ranks and threads than cores, bind them (--bind-to core, OMP_PROC_BIND), "
            f"and look for other busy processes with top. {_OTHER_NUMBER.format('them')}",
        )
    lists, node = job.set_up.processors, job.nodes[job.node_of_rank[rank]]
    own = processors_in(lists.get(rank, ""))
    on_node = np.flatnonzero(job.node_of_rank == job.node_of_rank[rank]).tolist()
    sets = {other: processors_in(lists.get(other, "")) for other in on_node}
    rivals = [other for other in on_node if sets[other] & own]
    theirs = own.union(*(sets[other] for other in rivals))
    has = (job.set_up.nodes[node].processors if node in job.set_up.nodes else None) or len(theirs)
    if len(on_node) > has:
        return (
            f"{len(on_node):,} ranks run on the {counted(has, 'processor')} of {node}",
            f"Ask for more cores, or run at most {counted(has, 'rank')} on that node. "
            + _OTHER_NUMBER.format("ranks"),
        )
    if len(rivals) > len(theirs):
        quantity = "both" if len(rivals) == 2 else "all"
        return (
            f"{rank_list(rivals).capitalize()} are {quantity} bound to {_where(job, rank)}",
            "Give each its own core with --bind-to core, and drop any taskset or --cpu-set; under "
            "a batch system, ask for a core for each rank.",
        )
    if len(rivals) > 1:
        return (
            f"{rank_list(rivals).capitalize()} are not kept apart on {_where(job, rank)}, where "
            "another process may run too",
            f"Use --bind-to core, and look for other busy processes with top on {node}.",
        )
    return (
        f"Another process used {_where(job, rank)}",
        f"Find it with top on {node}, or ask for the node alone (with Slurm, --exclusive).",
    )


def idle_cores(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    allocation, nodes = job.set_up.allocation, list(job.set_up.nodes.values())
    if job.timing is None or allocation is None or allocation.has_gpus:
        return
    if (spent := core_hours(job)) is None:
        return
    usage, cores, idle = job.timing.usage, spent.cores, spent.shares["unused"]
    used = round(cores * (1 - idle))
    if idle < _IDLE_SHARE or budget.is_crowded:
        return
    memory = sum(node.memory_bytes or 0 for node in nodes)
    is_for_memory = 0 < memory < usage.peak_resident.clip(0).sum() * cores / used
    part = np.full(len(usage), budget.work.mean() * idle)
    if is_for_memory or not budget.is_notable(float(part[0])):
        return
    budget.take_work(part)
    ranks = listed(usage.rank)
    yield Diagnosis(
        "idle-cores",
        "Idle cores",
        ranks,
        f"The batch job has {counted(cores, 'core')}, and its {counted(job.ranks, 'rank')} "
        f"{agreeing(ranks, 'uses', 'use')} {used:,}.",
        f"Start {counted(cores * job.ranks // used, 'rank')} (-n), or ask for only "
        f"{counted(used, 'core')}. {_OTHER_NUMBER.format('ranks')}",
        float(part[0]),
        modelled=True,
    )
