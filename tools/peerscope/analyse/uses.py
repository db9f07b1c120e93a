"""The run's length, and what became of it on each rank and in all. docs/report.md defines them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from peerscope.analyse.balance import Balance, balance_of
from peerscope.analyse.cores import allocated_cores, busy_threads, cores_of_ranks
from peerscope.analyse.times import Floats, rank_times, stopped_seconds
from peerscope.model import Job
from peerscope.model.arrays import Ints
from peerscope.model.set_up import processors_in

Use = Literal["computing", "mpi", "mpi_io", "processor_wait", "finished", "unused"]


@dataclass(frozen=True, eq=False)
class RankUses:
    """In seconds, for each rank that was timed. A rank's uses add up to the longest rank's time."""

    ranks: Ints
    seconds: float
    uses: Mapping[Use, Floats]
    processor_wait_in_mpi: Floats


@dataclass(frozen=True)
class CoreHours:
    """What the job cost, and what for."""

    cores: int
    busy_threads: int  # if they are more than the cores, they shared them
    total: float  # `cores` times the run's length
    shares: Mapping[Use, float]  # they add up to 1


def run_seconds(job: Job) -> float | None:
    """From the end of MPI_Init to MPI_Finalize, on the rank that took longest."""
    if job.timing is not None:
        return int(job.timing.usage.elapsed.max()) / 1e9
    if job.profile is not None and len(spans := job.profile.spans):
        return float(np.bincount(spans.rank, spans.elapsed).max()) / 1e9
    return None


@lru_cache(maxsize=1)
def rank_uses(job: Job) -> RankUses | None:
    balance = balance_of(job)
    if balance is None or balance.seconds <= 0:
        return None
    mpi = _mpi_seconds(job, balance)
    outside = balance.elapsed - mpi
    computing: Floats = outside * _ratio(balance.useful, balance.outside)
    waiting_outside: Floats = outside - computing
    waiting_in_mpi = np.clip(balance.queued - waiting_outside, 0, mpi)
    running_in_mpi, file_share = mpi - waiting_in_mpi, np.zeros(len(mpi))
    if job.timing is not None:
        file = job.timing.file_seconds()
        file_share = np.where(file > 0, _ratio(file, mpi), 0)
    uses: dict[Use, Floats] = {
        "computing": computing,
        "mpi": running_in_mpi * (1 - file_share),
        "mpi_io": running_in_mpi * file_share,
        "processor_wait": waiting_outside + waiting_in_mpi,
        "finished": balance.seconds - balance.elapsed,
    }
    return RankUses(balance.ranks, balance.seconds, uses, waiting_in_mpi)


def core_hours(job: Job) -> CoreHours | None:
    """Of the ranks that were timed."""
    if (each := rank_uses(job)) is None:
        return None
    threads, used = _threads_and_cores(job, each.ranks)
    cores = max(allocated_cores(job) if len(each.ranks) == job.ranks else 0, used)
    shares = {use: float(s.mean()) / each.seconds * used / cores for use, s in each.uses.items()}
    shares["unused"] = 1 - used / cores
    return CoreHours(cores, threads, cores * each.seconds / 3600, shares)


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.ones(len(part)), where=whole > 0).clip(0, 1)
    return ratio


def _mpi_seconds(job: Job, balance: Balance) -> Floats:
    """The profiler's if it saw the whole run: they are exact, and the tables show them."""
    if job.profile is None or stopped_seconds(job.profile):
        return balance.mpi
    times = rank_times(job.profile)
    if not np.array_equal(times.ranks, balance.ranks):
        return balance.mpi
    exact: Floats = np.minimum(times.mpi, balance.elapsed)
    return exact


def _threads_and_cores(job: Job, ranks: Ints) -> tuple[int, int]:
    """The busy threads, and the cores that those could use."""
    if job.timing is None:
        return len(ranks), len(ranks)
    usage = job.timing.usage
    nodes = job.node_of_rank[ranks] + 1
    wanted = np.bincount(nodes, cores_of_ranks(job, usage))
    lists: dict[int, set[str]] = {}
    for rank, node in zip(ranks.tolist(), nodes.tolist(), strict=True):
        lists.setdefault(node, set()).add(job.set_up.processors.get(rank, ""))
    for node, texts in lists.items():
        if "" not in texts:
            wanted[node] = min(wanted[node], len(processors_in(",".join(texts))))
    return int(busy_threads(usage).sum()), int(wanted.sum())
