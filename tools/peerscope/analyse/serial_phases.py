"""Stretches in which one rank works alone, while the others stay in one call."""

from dataclasses import dataclass

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.model import Job
from peerscope.model.breakdown import Breakdown

# A wait is a phase if it has this share of the run, and at most so many are about as long.
_LEAST_SHARE = 0.05
_MOST_ALIKE = 3
# Ranks that made no more calls than this have had only one step.
_CALLS_OF_ONE_STEP = 12
_SHARED_WORK = 0.03


@dataclass(frozen=True)
class SerialPhase:
    rank: int
    from_seconds: float
    to_seconds: float

    @property
    def seconds(self) -> float:
        return self.to_seconds - self.from_seconds


def serial_phases(job: Job, breakdown: Breakdown) -> list[SerialPhase]:
    """The longest first."""
    samples = job.timing.samples if job.timing else None
    if samples is None or (count := len(breakdown.ranks)) < 2:
        return []
    waits, finished = samples.long_waits, breakdown.of("finished")
    # Waiting in MPI_Finalize is one call too.
    row = np.append(np.searchsorted(breakdown.ranks, waits.rank), np.arange(count))
    start = np.append(waits.elapsed / 1e9, breakdown.elapsed + breakdown.job_stopped)
    length = np.append(waits.duration / 1e9, finished)
    longest = np.zeros(count)
    np.maximum.at(longest, row, length)
    is_long = length >= np.maximum(_LEAST_SHARE * breakdown.run_seconds, longest[row] / 4)
    is_long &= np.bincount(row, length >= longest[row] / 2, count)[row] <= _MOST_ALIKE
    row, start, length = row[is_long], start[is_long], length[is_long]

    edges = np.concatenate([start, start + length])
    order = np.argsort(edges, kind="stable")
    step = np.where(order < len(start), 1, -1)
    waiting, rows_sum = np.cumsum(step), np.cumsum(step * np.tile(row, 2)[order])
    found = []
    for at in np.flatnonzero(waiting[:-1] == count - 1).tolist():
        alone = count * (count - 1) // 2 - rows_sum[at]
        if 0 <= alone < count:
            ends = edges[order[at : at + 2]].tolist()
            found.append(SerialPhase(int(breakdown.ranks[alone]), *ends))
    least = _LEAST_SHARE * breakdown.run_seconds
    phases = [one for one in found if one.seconds >= least and not _is_one_step(job, one)]
    return sorted(phases, key=lambda one: -one.seconds)


def _is_one_step(job: Job, phase: SerialPhase) -> bool:
    """Whether the others did their smaller share of the same work just before."""
    assert job.timing is not None
    if (
        job.timing.usage.calls.max() > _CALLS_OF_ONE_STEP
        or phase.from_seconds < _SHARED_WORK * phase.seconds
    ):
        return False
    if (code := code_of(job)) is None or not code.stacks.has_running_code:
        return True
    own = code.times.rank == phase.rank
    alone = code.computing & own & code.rows_within(phase.from_seconds, phase.to_seconds)
    key = code.stacks.frame[code.stacks.callers[code.place]] << 32 | code.function[code.place]
    key = np.unique(key, return_inverse=True)[1]
    theirs = code.mean_seconds(code.computing & ~own, key) * code.ranks / max(code.ranks - 1, 1)
    return bool(theirs[code.mean_seconds(alone, key).argmax()] >= _SHARED_WORK * phase.seconds)
