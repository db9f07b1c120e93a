"""Where each rank's time went, and the efficiencies that follow. docs/diagnosis.md defines them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from peerscope.analyse.times import Floats, RankTimes, rank_times
from peerscope.model import Job
from peerscope.model.arrays import Ints
from peerscope.model.set_up import processors_in
from peerscope.model.timing import HIDDEN, TimeKind, Timing, Usage, UsageFlag

# The nanoseconds that peerscope adds to a call, from docs/performance.md.
_CALL_COST = {"components": 8, "profile": 30, "call_sites": 20, "trace": 70, "critical_path": 120}
# What the critical path adds to a collective, for each doubling of the ranks.
_COLLECTIVE_COST = 500
# Of the profiler's cost, about this much falls between the calls that the components time.
_OUTSIDE_SHARE = 0.6
_LEAST_ON_PROCESSOR = 0.1


@dataclass(frozen=True, eq=False)
class Balance:
    """In seconds, of the thread that started MPI, for each rank that was timed."""

    ranks: Ints
    elapsed: Floats
    mpi: Floats
    estimated: Floats  # the part of `mpi` that comes from a sample
    queued: Floats  # waiting for a processor that something else had
    useful: Floats  # outside MPI, and not queued
    own: Floats  # about what peerscope cost
    own_outside: Floats  # the part of that which looks like useful time

    @property
    def seconds(self) -> float:
        return float(self.elapsed.max())

    @property
    def outside(self) -> Floats:
        return self.elapsed - self.mpi

    @property
    def times(self) -> RankTimes:
        return RankTimes(self.ranks, self.elapsed, self.mpi)


@dataclass(frozen=True)
class Efficiencies:
    """POP's, from 0 to 1. The first is the product of the next two, and so is load balance."""

    parallel: float
    load_balance: float
    communication: float
    load_balance_within_nodes: float
    load_balance_between_nodes: float


@dataclass(frozen=True)
class KindOfCall:
    """The means over ranks."""

    name: str  # a collective's routine, or else the kind
    kind: str
    seconds: float
    estimated_seconds: float


@lru_cache(maxsize=1)
def balance_of(job: Job) -> Balance | None:
    """From the components' times, or without those from the profiler's."""
    if job.timing is not None:
        return _from_timing(job, job.timing)
    if job.profile is None or not len((times := rank_times(job.profile)).ranks):
        return None
    zeros = np.zeros(len(times.ranks))
    calls = np.bincount(job.profile.routines.rank, job.profile.routines.calls, job.ranks)
    own = _profiler_cost(job, calls[times.ranks])
    mpi = times.elapsed - times.compute
    queued, at_work = _queued_by_profiler(job)[:, times.ranks]
    useful = np.maximum(times.compute - at_work, 0)
    queued = queued.clip(0, times.elapsed)
    return Balance(times.ranks, times.elapsed, mpi, zeros, queued, useful, own, zeros)


def _queued_by_profiler(job: Job) -> Floats:
    """For the mean thread of each rank: its waiting for a processor, and the part of it at work."""
    seconds, path = np.zeros((2, job.ranks)), job.critical_path
    if path is not None and (waits := path.processor_waits) is not None:
        threads = np.ones(job.ranks)
        np.maximum.at(threads, path.paths.rank, path.paths.threads)
        seconds[:, waits.rank] = np.array([waits.waited, waits.at_work]) / threads[waits.rank] / 1e9
    return seconds


def efficiencies(job: Job) -> Efficiencies | None:
    balance = balance_of(job)
    if balance is None or balance.seconds <= 0:
        return None
    useful = balance.useful
    node = np.unique(job.node_of_rank[balance.ranks], return_inverse=True)[1]
    busiest_node = float((np.bincount(node, useful) / np.bincount(node)).max())
    mean, most = float(useful.mean()), float(useful.max())
    return Efficiencies(
        parallel=mean / balance.seconds,
        load_balance=_ratio(mean, most),
        communication=most / balance.seconds,
        load_balance_within_nodes=_ratio(busiest_node, most),
        load_balance_between_nodes=_ratio(mean, busiest_node),
    )


def kinds_of_call(timing: Timing) -> list[KindOfCall]:
    """Most time first."""
    spent = timing.spent.take(timing.spent.thread == 0)
    keys, which = np.unique(spent.routine * len(TimeKind) + spent.kind, return_inverse=True)
    exact, estimated = (
        np.bincount(which, column) / 1e9 / len(timing.usage)
        for column in (spent.exact, spent.estimated)
    )
    found = []
    for key, measured, sampled in zip(keys.tolist(), exact, estimated, strict=True):
        routine, kind = divmod(key, len(TimeKind))
        name = TimeKind(kind).name.lower()
        total = float(measured + sampled)
        found.append(KindOfCall(timing.routines[routine] or name, name, total, float(sampled)))
    return sorted(found, key=lambda one: -one.seconds)


def processor_counts(job: Job, ranks: Ints) -> Ints:
    """How many processors each rank may use; 0 if unknown."""
    lists = [job.set_up.processors.get(rank, "") for rank in ranks.tolist()]
    count_of = {text: len(processors_in(text)) for text in set(lists)}
    return np.array([count_of[text] for text in lists], np.int64)


def _ratio(part: float, whole: float) -> float:
    return min(part / whole, 1.0) if whole else 1.0


def _profiler_cost(job: Job, calls: Ints | Floats) -> Floats:
    path = job.critical_path
    uses = {
        "profile": job.profile is not None,
        "call_sites": bool(job.profile and job.profile.sites),
        "trace": job.trace is not None,
        "critical_path": path is not None,
    }
    each = sum(_CALL_COST[name] for name, used in uses.items() if used)
    collectives = path.calls.get("collective", 0) / job.ranks if path else 0
    seconds: Floats = (calls * each + collectives * _COLLECTIVE_COST * np.log2(job.ranks)) / 1e9
    return seconds


def _from_timing(job: Job, timing: Timing) -> Balance:
    usage, first_thread = timing.usage, timing.spent.thread == 0
    elapsed = usage.elapsed / 1e9
    # The kernel's figures of a killed rank end a little before it did.
    scale = elapsed / np.maximum(usage.observed, 1)
    queued = np.minimum(_queued(usage, processor_counts(job, usage.rank)) * scale, elapsed)
    # A rank that spins loses its processor at any moment. One that yields does so inside MPI.
    yields = (usage.flags & UsageFlag.YIELDS != 0) & (usage.main_processor != HIDDEN)
    # The estimate is of time on a processor, while an exact time includes the waiting for one.
    on_processor = np.where(yields, 1, np.maximum(1 - queued / elapsed, _LEAST_ON_PROCESSOR))
    estimated = timing.seconds_by_rank(first_thread, timing.spent.estimated) / on_processor
    mpi = np.minimum(timing.seconds_by_rank(first_thread, timing.spent.exact) + estimated, elapsed)
    estimated, outside = np.minimum(estimated, mpi), elapsed - mpi
    queued_outside = np.where(
        yields,
        np.clip(outside - usage.main_processor * scale, 0, queued),
        queued * outside / elapsed,
    )
    profiler, useful = _profiler_cost(job, usage.calls), outside - queued_outside
    own = (usage.own + usage.calls * float(_CALL_COST["components"])) / 1e9 + profiler
    own_outside = np.minimum(_OUTSIDE_SHARE * profiler, useful)
    return Balance(usage.rank, elapsed, mpi, estimated, queued, useful, own, own_outside)


def _queued(usage: Usage, processors: Ints) -> Floats:
    """In nanoseconds. The time in which a rank's own threads had its processors does not count."""
    known = (usage.queued != HIDDEN) & (usage.main_queued != HIDDEN)
    usable = np.clip(processors, 1, np.maximum(usage.busy_threads, 1))
    wanted = np.minimum(usage.processor + usage.queued, usable * usage.observed)
    of_process = np.where(usage.busy_threads > 1, (wanted - usage.processor) / usable, usage.queued)
    queued: Floats = np.where(known, np.clip(of_process, 0, usage.main_queued), 0.0)
    return queued
