"""The ranks' figures over time, at moments that are the same for all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from peerscope.model import Job
from peerscope.model.accounting import breakdown_of, sampled_uses
from peerscope.model.arrays import Floats, Ints, run_starts
from peerscope.model.breakdown import Use
from peerscope.model.memo import remembered
from peerscope.model.samples import Uses
from peerscope.model.timing import HIDDEN, Course, Timing

_MOST_STEPS = 24


@dataclass(frozen=True, eq=False)
class Steps:
    """Equal stretches of the run. What was not recorded is None or empty."""

    ends: Floats  # in seconds from the end of MPI_Init
    mpi_share: Floats  # the mean over ranks, with the waiting for a processor within calls
    shares: Mapping[Use, Floats]  # likewise; those of a step add up to 1
    most_resident: Floats | None  # of any rank, at the end


def at_moments(rows: Course | Uses, column: Ints | Floats, ranks: Ints, shares: Floats) -> Floats:
    """A row for each rank, a column for each share of the time up to its last point."""
    return _moments_of(rows, ranks, shares)(column)


def _moments_of(
    rows: Course | Uses, ranks: Ints, shares: Floats
) -> Callable[[Ints | Floats], Floats]:
    if not len(rows):
        return lambda _: np.zeros((len(ranks), len(shares)))
    row, starts = np.searchsorted(ranks, rows.rank), run_starts(rows.rank)
    length = np.ones(len(ranks))
    length[row[starts]] = np.maximum.reduceat(rows.elapsed, starts).clip(1)
    # Each rank gets a stretch of its own on one axis, so that one call interpolates them all.
    axis = 2 * row + rows.elapsed / length[row]
    return partial(np.interp, 2 * np.arange(len(ranks))[:, None] + shares, axis)


@remembered(1)
def steps_of(job: Job) -> Steps | None:
    """None if the job was hardly seen."""
    if (timing := job.timing) is None or breakdown_of(job) is None:
        return None
    usage, course, weights = timing.in_detail, timing.course, timing.weights
    looks = len(course) // len(usage) - 1
    count = min(len(timing.samples.uses) // len(usage) if timing.samples else looks, _MOST_STEPS)
    if count < 2:
        return None
    moments = np.linspace(0, 1, count + 1)
    if timing.samples:
        mpi_share, shares = _sampled(job, timing, timing.samples.uses, moments)
    else:
        in_mpi = np.diff(at_moments(course, course.in_mpi, usage.rank, moments))
        of_rank = (in_mpi * count / usage.elapsed[:, None]).clip(0, 1)
        mpi_share, shares = np.average(of_rank, axis=0, weights=weights), {}
    resident = at_moments(course, course.resident, usage.rank, moments[1:]).max(axis=0)
    hidden = looks < 2 or (course.resident == HIDDEN).any()
    ends = moments[1:] * timing.usage.elapsed.max() / 1e9
    return Steps(ends, mpi_share, shares, None if hidden else resident)


def _from_zero(rows: Uses) -> Uses:
    starts = run_starts(rows.rank)
    rank, *times = rows.columns()
    return Uses(np.insert(rank, starts, rank[starts]), *(np.insert(t, starts, 0) for t in times))


def _sampled(
    job: Job, timing: Timing, rows: Uses, moments: Floats
) -> tuple[Floats, dict[Use, Floats]]:
    rows, usage, weights = _from_zero(rows), timing.in_detail, timing.weights[:, None]
    at = _moments_of(rows, usage.rank, moments)

    def by_step(seconds: Floats) -> Floats:
        return np.diff(np.maximum.accumulate((at(seconds) * weights).sum(axis=0)))

    seconds = {use: by_step(one) for use, one in sampled_uses(job, usage, rows).items()}
    whole = np.maximum(sum(seconds.values(), np.zeros(len(moments) - 1)), 1e-12)
    in_mpi = by_step((rows.mpi + rows.mpi_io + rows.queued_in_mpi) / 1e9)
    return (in_mpi / whole).clip(0, 1), {use: one / whole for use, one in seconds.items()}


def use_by_step(job: Job, use: Use, steps: int) -> Floats | None:
    """A row of seconds for each of `Timing.in_detail`, in equal steps of its own run.

    None unless it was sampled.
    """
    if job.timing is None or job.timing.samples is None:
        return None
    rows, usage = _from_zero(job.timing.samples.uses), job.timing.in_detail
    totals = sampled_uses(job, usage, rows)[use]
    return np.diff(at_moments(rows, totals, usage.rank, np.linspace(0, 1, steps + 1))).clip(0)
