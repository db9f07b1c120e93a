"""What a running job did between two readings of its run folder."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from peerscope.analyse.over_time import growth
from peerscope.model import SENT_KINDS, Job, Kind, Pairs
from peerscope.model.arrays import Floats, Mask, largest
from peerscope.model.traffic import side_by_side

BUSIEST = 5


@dataclass(frozen=True)
class Rates:
    """A rate is bytes and messages a second."""

    seconds: Floats  # between each rank's two snapshots; 0 if it has no new one
    totals: Mapping[Kind, Floats]
    busiest: Pairs  # most bytes a second first
    has_sent: Mask  # by rank
    mpi_share: Floats  # by rank; NaN if it is not measured


def per_second(pairs: Pairs, seconds_of_rank: Floats) -> Floats:
    """Bytes and messages of each pair, as two rows."""
    # A rank also counts what it fetches, from a source that may have no new snapshot.
    own = seconds_of_rank[pairs.source]
    seconds = np.where(own > 0, own, seconds_of_rank[pairs.destination])
    counts = np.array([pairs.bytes, pairs.messages], np.float64)
    rates: Floats = counts / np.where(seconds > 0, seconds, np.inf)
    return rates


def ages(job: Job) -> Floats:
    """How long each rank had run at its last snapshot."""
    seconds = np.where(job.completed, job.launch.seconds or 0.0, 0.0)
    seconds[job.unfinished.seen.rank] = job.unfinished.seen.seconds
    return seconds


def _mpi_seconds(job: Job) -> Floats:
    seconds = np.full(job.ranks, np.nan)
    seconds[job.unfinished.seen.rank] = job.unfinished.seen.mpi_seconds
    return seconds


def rates_between(before: Job | None, now: Job) -> Rates:
    """Without `before`, since the start."""
    seconds = ages(now) if before is None else (ages(now) - ages(before)).clip(0)
    new, old = ([job.traffic(kind) for kind in SENT_KINDS] if job else [] for job in (now, before))
    has_sent = np.zeros(now.ranks, np.bool_)

    def busiest_of(pairs: Pairs) -> Pairs:
        return pairs.take(largest(per_second(pairs, seconds)[0], BUSIEST))

    def of_part(first: int, stop: int) -> tuple[list[Floats], Pairs]:
        sent = [one.between(first, stop) for one in new]
        if old:
            sent = list(map(growth, (one.between(first, stop) for one in old), sent))
        every = Pairs.join(sent).merged()
        has_sent[every.source] = True
        return [per_second(one, seconds).sum(axis=1) for one in sent], busiest_of(every)

    sums, tops = zip(*side_by_side([*new, *old], of_part), strict=True)
    totals = dict(zip(SENT_KINDS, np.sum(sums, axis=0), strict=True))
    spent = _mpi_seconds(now) - (np.nan_to_num(_mpi_seconds(before)) if before else 0)
    shares = (spent / np.where(seconds > 0, seconds, np.nan)).clip(0, 1)
    return Rates(seconds, totals, busiest_of(Pairs.join(tops)), has_sent, shares)
