"""Memory that rises for as long as the job runs."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.course import at_moments
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.wording import counted, duration, size

# The run is cut into so many steps. The first, in which arrays are filled, does not count.
_STEPS = 5
_BEFORE_THE_END = 0.9
_FEWEST_POINTS = 6
_LEAST_SECONDS = 0.5
_LEAST_BYTES = 50e6
_LEAST_SHARE = 0.25  # of the memory at the end
_STEADY = 0.4  # of the mean step, in every step
_MOST_FALLEN = 0.5  # of the growth: a sawtooth can rise at any few moments


def memory_growth(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if job.timing is None:
        return
    every, usage, course = job.timing.usage, job.timing.in_detail, job.timing.course
    # Towards the end, an application may free it all.
    length = usage.elapsed[np.searchsorted(usage.rank, course.rank)]
    course = course.take(course.elapsed <= _BEFORE_THE_END * length)
    points = np.bincount(np.searchsorted(usage.rank, course.rank), minlength=len(usage))
    resident = at_moments(course, course.resident, usage.rank, np.linspace(0, 1, _STEPS + 1)[1:])
    steps, growth = np.diff(resident), resident[:, -1] - resident[:, 0]
    rising = (points >= _FEWEST_POINTS) & (usage.elapsed >= _LEAST_SECONDS * 1e9)
    # Pages of a mapped file are clean, and the kernel takes them back when it must.
    samples = job.timing.samples
    if samples is not None and len(samples.processes) == len(every):
        processes = samples.processes.take(np.searchsorted(every.rank, usage.rank))
        growth = np.minimum(growth, resident[:, -1] - processes.mapped)
        # An array that is filled slowly was allocated long before.
        rising &= processes.last_allocation >= usage.elapsed / 3
    rising &= growth >= np.maximum(_LEAST_BYTES, _LEAST_SHARE * resident[:, -1])
    rising &= steps.min(axis=1) >= _STEADY * steps.mean(axis=1)
    falls = np.where(np.diff(course.rank) == 0, -np.diff(course.resident), 0).clip(0)
    fallen = np.bincount(np.searchsorted(usage.rank, course.rank[1:]), falls, len(usage))
    rising &= fallen <= _MOST_FALLEN * growth
    if not rising.any():
        return
    row = int(np.where(rising, growth, 0).argmax())
    stand_in = job.timing.stand_in
    ranks, rank = listed(every.rank[rising[stand_in]]), int(usage.rank[row])
    rates = growth / (usage.elapsed / 1e9 * _BEFORE_THE_END * (_STEPS - 1) / _STEPS)
    evidence = (
        f"Rank {rank}'s memory rose steadily to {size(usage.peak_resident[row])}, by "
        f"{size(rates[row])} a second"
    )
    if len(ranks) > 1:
        evidence += f", and that of {counted(len(ranks) - 1, 'other rank')} rose too"
    beside = job.node_of_rank[every.rank] == job.node_of_rank[rank]
    node = job.set_up.nodes.get(job.nodes[job.node_of_rank[rank]])
    if node and (room := (node.usable_bytes or 0) - every.peak_resident[beside].sum()) > 0:
        evidence += (
            f"; {'the job would meet its limit' if node.limit_bytes else 'its node would be full'} "
            f"{duration(room / (rates * rising)[stand_in[beside]].sum())} later"
        )
    yield Diagnosis(
        "memory-growth",
        "Memory growth",
        ranks,
        f"{evidence}.",
        "Find what it allocates and never frees, with heaptrack or -fsanitize=leak; unfreed MPI "
        "requests, datatypes and communicators count too.",
        charges={"fresh_memory": tree.losses["fresh_memory"]},
    )
