"""What a job cost, and how much of that was lost: cores, core-hours and POP's efficiencies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal

import numpy as np

from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Floats, Ints, compact, run_starts
from peerscope.model.breakdown import Use
from peerscope.model.by_rank import ByRank
from peerscope.model.memo import remembered
from peerscope.model.outline import Outline
from peerscope.model.set_up import processors_in
from peerscope.model.timing import Usage

UseOfCore = Use | Literal["unused"]
HOUR = 3600


@dataclass(frozen=True)
class Efficiencies:
    """From 0 to 1. The first is the product of the next two, and so is load balance."""

    parallel: float
    load_balance: float
    communication: float
    load_balance_within_nodes: float
    load_balance_between_nodes: float


@dataclass(frozen=True)
class CoreHours:
    """What the job cost, and what for."""

    cores: int
    busy_threads: int  # if they are more than the cores, they shared them
    total: float  # `cores` times the job's whole life
    shares: Mapping[UseOfCore, float]  # they add up to 1


def factors_of(*steps: float) -> list[float]:
    """Each of these times adds one kind of loss to the one before. The efficiency of each kind."""
    return [part / whole if whole else 1.0 for part, whole in pairwise(steps)]


@remembered(2)
def efficiencies(job: Job) -> Efficiencies | None:
    if (breakdown := breakdown_of(job)) is None:
        return None
    useful = breakdown.useful
    node = compact(job.node_of_rank[breakdown.ranks] + 1)[1]
    busiest_node = (np.bincount(node, useful) / np.bincount(node)).max()
    steps = np.maximum.accumulate(
        [useful.mean(), busiest_node, useful.max(), breakdown.run_seconds]
    )
    between, within, communication = factors_of(*steps.tolist())
    balance = between * within
    return Efficiencies(balance * communication, balance, communication, within, between)


@remembered(2)
def core_hours(job: Job) -> CoreHours | None:
    """Of the ranks that were timed."""
    if (breakdown := breakdown_of(job)) is None:
        return None
    ranks = breakdown.ranks
    threads = used = len(ranks)
    if job.timing is not None:
        each = busy_threads(job.timing.usage)
        lists = job.set_up.processors
        of_timed = replace(lists, which=lists.positions(ranks))
        threads, used = int(each.sum()), used_cores(each, job.node_of_rank[ranks], of_timed)
    cores = max(allocated_cores(job) if len(ranks) == job.ranks else 0, used)
    shares: dict[UseOfCore, float] = {
        use: seconds / breakdown.seconds * used / cores for use, seconds in breakdown.means.items()
    }
    shares["unused"] = 1 - used / cores
    return CoreHours(cores, threads, cores * breakdown.seconds / HOUR, shares)


def busy_threads(usage: Usage | Outline) -> Ints:
    """At least one for each rank. Threads that came and went show only in the processor time."""
    seen = np.rint(usage.processor / np.maximum(usage.observed, 1)).clip(1, 2**31)
    threads: Ints = np.maximum(usage.busy_threads, seen.astype(np.int64))
    return threads


def used_cores(threads: Ints, nodes: Ints, processors: ByRank[str]) -> int:
    """One for each busy thread that can have a processor. Each argument is by rank."""
    sizes = np.array([*(len(processors_in(text)) for text in processors.distinct), 2**31])
    wanted = np.bincount(nodes + 1, np.minimum(threads, sizes[processors.which]))
    return int(np.minimum(wanted, processors_by_node(nodes + 1, processors)).sum())


def processors_by_node(nodes: Ints, processors: ByRank[str]) -> Floats:
    """How many the ranks of each may use between them; infinite if some rank's are unknown."""
    width = len(processors.distinct) + 1
    node, which = np.divmod(
        compact(nodes.astype(np.int64) * width + processors.which + 1)[0], width
    )

    @cache
    def count(lists: bytes) -> float:
        positions = np.frombuffer(lists, which.dtype).tolist()
        texts = (processors.distinct[one - 1] for one in positions)
        return np.inf if 0 in positions else len(processors_in(",".join(texts)))

    starts, counts = run_starts(node), np.zeros(nodes.max() + 1)
    counts[node[starts]] = [count(one.tobytes()) for one in np.split(which, starts[1:])]
    return counts


def allocated_cores(job: Job) -> int:
    """0 if they are unknown, or were not this launch's alone."""
    allocation, nodes = job.set_up.allocation, job.set_up.nodes.values()
    if allocation is None or not nodes or len(job.launches) > 1 or job.timing is None:
        return 0
    # A site may count hardware threads, and leaving the second of a core unused is no waste.
    # One that counts cores lets the job use all their threads.
    per_core = max(node.threads_per_core for node in nodes)
    counts_cores = (
        sum(node.allowed_processors or 0 for node in nodes) == allocation.processors * per_core
    )
    cores = allocation.processors // (1 if counts_cores else per_core)
    usage = job.timing.usage
    others = sum(node.busy_seconds or 0 for node in nodes) - usage.processor.clip(0).sum() / 1e9
    spare = (cores - busy_threads(usage).sum()) * usage.elapsed.max() / 1e9
    has_whole_nodes = sum(node.processors or 0 for node in nodes) <= allocation.processors
    # Other steps of the batch job may be using them.
    return 0 if has_whole_nodes and 0 < spare / 2 < others else cores
