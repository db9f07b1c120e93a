"""The ranks' figures over time, at moments that are the same for all."""

from dataclasses import dataclass

import numpy as np

from peerscope.analyse.times import Floats
from peerscope.model.arrays import Ints
from peerscope.model.timing import HIDDEN, Course, Timing

_MOST_STEPS = 24


@dataclass(frozen=True, eq=False)
class Steps:
    """Equal stretches of the run. What the kernel hides is None."""

    ends: Floats  # in seconds
    mpi_share: Floats  # the mean over ranks
    most_resident: Floats | None  # of any rank, at the end


def at_moments(course: Course, column: Ints, ranks: Ints, shares: Floats) -> Floats:
    """A row for each rank, a column for each share of the time up to its last point."""
    if not len(course):
        return np.zeros((len(ranks), len(shares)))
    row = np.searchsorted(ranks, course.rank)
    length = np.ones(len(ranks))
    np.maximum.at(length, row, course.elapsed)
    # Each rank gets a stretch of its own on one axis, so that one call interpolates them all.
    axis = 2 * row + course.elapsed / length[row]
    values: Floats = np.interp(2 * np.arange(len(ranks))[:, None] + shares, axis, column)
    return values


def steps_of(timing: Timing) -> Steps | None:
    """None if the collector hardly saw the job."""
    usage, course = timing.usage, timing.course
    count = min(len(course) // len(usage) - 1, _MOST_STEPS)
    if count < 2:
        return None
    shares = np.linspace(0, 1, count + 1)
    in_mpi = np.diff(at_moments(course, course.in_mpi, usage.rank, shares))
    mpi_share = (in_mpi * count / usage.elapsed[:, None]).clip(0, 1).mean(axis=0)
    resident = at_moments(course, course.resident, usage.rank, shares[1:]).max(axis=0)
    hidden = (course.resident == HIDDEN).any()
    return Steps(shares[1:] * usage.elapsed.max() / 1e9, mpi_share, None if hidden else resident)
