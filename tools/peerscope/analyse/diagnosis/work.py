"""Work that is uneven, or that runs in turn."""

from collections.abc import Iterator, Sequence

import numpy as np

from peerscope.analyse.delays import delays_of
from peerscope.analyse.diagnosis.budget import Budget
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.network import Network, uses_tcp
from peerscope.analyse.efficiency import whole_run
from peerscope.model import SENT_KINDS, Job
from peerscope.model.critical_path import Delay
from peerscope.wording import ROUNDING, duration, percent, rank_list

_IMBALANCE_SHARE = 0.12
# Without the critical path it is found by elimination, which must leave no doubt.
_SERIAL_SHARE = 0.25
_SLOWER_THAN_TYPICAL = 10
_SLOWER_OVER_TCP = 30  # it may be gigabit Ethernet
_SLOWEST_PACKING = 2e8  # bytes a second
_DELAY_SHARE = 0.1
_THREADS_SHARE = 0.2

_FIND_IT = "`peerscope run --critical-path` names the code"


def imbalance(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    work, ranks = budget.work, budget.breakdown.ranks
    most, mean = float(work.max()), float(work.mean())
    if not _is_measured(job, budget) or not budget.is_notable(most - mean, _IMBALANCE_SHARE):
        return
    busy = work >= (most + mean) / 2
    guilty = listed(ranks[busy])
    budget.work = np.full(len(work), mean)
    asleep = budget.breakdown.of("asleep")
    slept = float(asleep[busy].mean() - asleep[~busy].mean())
    sleeps = slept >= (work[busy].mean() - work[~busy].mean()) / 2
    verbs = ("is outside MPI", "are outside MPI") if sleeps else ("works", "work")
    evidence = (
        f"{rank_list(guilty).capitalize()} {agreeing(guilty, *verbs)} for "
        f"{agreeing(guilty, '', 'up to ')}{duration(most)} and the "
        f"{agreeing(listed(ranks[~busy]), 'other', 'others on average')} "
        f"for {duration(work[~busy].mean())}."
    )
    them = agreeing(guilty, "it", "them")
    if sleeps:
        evidence += f" Of the difference, {duration(slept)} is spent asleep."
    delay = _worst_delay(job, guilty, most - mean)
    if delay:
        evidence += f" The waits begin at rank {delay.rank}."
    if sleeps:
        where = f" {delay.place}" if delay else _how_to_find(job)
        advice = f"Look for the sleep, lock or input that holds {them} up{where}."
    elif delay:
        advice = f"Spread the work that rank {delay.rank} does {delay.place}. {ROUNDING}"
    else:
        advice = f"Give {them} less of the work{_how_to_find(job)}. {ROUNDING}"
    yield Diagnosis("imbalance", "Imbalance", guilty, evidence, advice, most - mean)


def uneven_threads(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    """Only the critical path sees inside OpenMP."""
    path = job.critical_path
    whole = whole_run(path) if path and path.has_openmp else None
    if whole is None or budget.is_crowded:
        return
    work, factors = float(budget.work.mean()), whole.openmp
    uneven = work * (1 - min(factors.load_balance, 1))
    in_turn = (work - uneven) * (1 - min(factors.serialisation, 1))
    ranks = listed(budget.breakdown.ranks)
    if budget.is_notable(uneven, _THREADS_SHARE):
        budget.take_work(np.full(len(ranks), uneven))
        evidence = f"The OpenMP threads' load balance is {factors.load_balance:.2f}."
        advice = (
            f"Parallelise the serial part, or try schedule(dynamic) on the uneven loops. {ROUNDING}"
        )
        yield Diagnosis("imbalance", "Uneven threads", ranks, evidence, advice, uneven)
    if budget.is_notable(in_turn, _THREADS_SHARE):
        budget.take_work(np.full(len(ranks), in_turn))
        evidence = f"The OpenMP threads' serialisation efficiency is {factors.serialisation:.2f}."
        advice = "Shorten the critical sections and the chains of dependent tasks."
        yield Diagnosis("serialisation", "Threads in turn", ranks, evidence, advice, in_turn)


def serialisation(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    breakdown = budget.breakdown
    if not _is_measured(job, budget) or budget.is_crowded or len(breakdown.ranks) < 2:
        return
    whole = whole_run(job.critical_path) if job.critical_path else None
    if whole is not None:
        in_turn = min(
            whole.elapsed_seconds * whole.mpi.transfer * (1 - whole.mpi.serialisation),
            budget.transfer,
        )
        share = _IMBALANCE_SHARE
        evidence = (
            f"The longest chain of work through the ranks is {duration(in_turn)} longer than the "
            "busiest rank's own."
        )
    else:
        messages = float(Network.of(job).seconds(job).max())
        in_turn, share = _by_elimination(job, budget, messages), _SERIAL_SHARE
        least = percent(breakdown.in_mpi.min(), budget.seconds)
        evidence = (
            f"Even the busiest rank is in MPI for {least} of "
            f"the run, though its messages need only about {duration(messages)}: the ranks work "
            "in turn, or a different one is late at each step."
        )
    if not budget.is_notable(in_turn, share):
        return
    ranks = listed(breakdown.ranks[breakdown.useful >= breakdown.useful.max() / 2])
    advice = "Let each rank do its independent work before it receives, or send results sooner"
    if delay := _worst_delay(job, ranks, in_turn):
        advice += f"; most waiting goes back to what rank {delay.rank} does {delay.place}."
    else:
        advice += f"{_how_to_find(job)}."
    lost = budget.take_transfer(in_turn)
    yield Diagnosis("serialisation", "Serialisation", ranks, evidence, advice, lost)


def _by_elimination(job: Job, budget: Budget, messages: float) -> float:
    """The waiting that neither imbalance nor the transfer of the messages can explain."""
    if not job.kinds or job.timing is None:
        return 0.0
    mpi = budget.breakdown.in_mpi
    pairs = job.traffic(*SENT_KINDS).pairs
    volume = max(
        np.bincount(end, pairs.bytes, 1).max() for end in (pairs.source, pairs.destination)
    )
    most = _SLOWER_THAN_TYPICAL * messages + volume / _SLOWEST_PACKING
    copying = np.clip(mpi - job.timing.usage.idle / 1e9, 0, most)
    idle = float((mpi - copying).min())
    # While one rank packs or copies, others may wait for that.
    if idle < 2 * copying.max():
        return 0.0
    in_turn = min(budget.transfer - messages, idle)
    # A rank is also idle while a network carries its data.
    slower = _SLOWER_OVER_TCP if uses_tcp(job)[1] else _SLOWER_THAN_TYPICAL
    if len(job.nodes) > 1 and in_turn < slower * messages:
        return 0.0
    return min(in_turn, float(budget.work.sum() - budget.work.max()))


def _is_measured(job: Job, budget: Budget) -> bool:
    """Whether every rank was timed, and by a thread that tells when it waits."""
    return len(budget.breakdown.ranks) == job.ranks and not job.has_threads_in_mpi


def _how_to_find(job: Job) -> str:
    return "" if job.critical_path else f"; {_FIND_IT}"


def _worst_delay(job: Job, ranks: Sequence[int], lost: float) -> Delay | None:
    """None if it explains too little: even a healthy job has small ones."""
    guilty = set(ranks)
    worst = next((delay for delay in delays_of(job) if delay.rank in guilty), None)
    return worst if worst and worst.seconds >= _DELAY_SHARE * lost else None
