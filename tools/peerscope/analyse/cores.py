"""How many cores a job's ranks could keep busy, and how many it was given."""

import numpy as np

from peerscope.analyse.balance import processor_counts
from peerscope.model import Job
from peerscope.model.arrays import Ints
from peerscope.model.outline import Outline
from peerscope.model.timing import Usage


def busy_threads(usage: Usage | Outline) -> Ints:
    """At least one for each rank. Threads that came and went show only in the processor time."""
    seen = np.rint(usage.processor / np.maximum(usage.observed, 1)).clip(1, 2**31)
    threads: Ints = np.maximum(usage.busy_threads, seen.astype(np.int64))
    return threads


def cores_of_ranks(job: Job, usage: Usage) -> Ints:
    return usable_cores(usage, processor_counts(job, usage.rank))


def usable_cores(usage: Usage | Outline, allowed: Ints) -> Ints:
    """One for each busy thread that can have a processor."""
    threads = busy_threads(usage)
    return np.where(allowed > 0, np.minimum(threads, allowed), threads)


def allocated_cores(job: Job) -> int:
    """0 if they are unknown, or were not this launch's alone."""
    allocation, nodes = job.set_up.allocation, job.set_up.nodes.values()
    if allocation is None or not nodes or len(job.launches) > 1:
        return 0
    # A site may count hardware threads, and leaving the second of a core unused is no waste.
    return allocation.processors // max(node.threads_per_core for node in nodes)
