"""Each rank's elapsed time and its time in MPI, and how to get them from a profile."""

from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import Floats, Ints, exact_sum, sum_by
from peerscope.model.profile import STOPPED, Profile, Spans


@dataclass(frozen=True, eq=False)
class RankTimes:
    """Seconds, with an entry for each rank in `ranks`."""

    ranks: Ints
    elapsed: Floats
    mpi: Floats

    @property
    def compute(self) -> Floats:
        # A call on another thread can straddle the start of a phase, and counts where it ends.
        return np.maximum(self.elapsed - self.mpi, 0)

    def parts(self) -> dict[str, Floats]:
        return {"elapsed": self.elapsed, "MPI": self.mpi, "compute": self.compute}

    @property
    def mpi_share(self) -> float:
        return min(float(self.mpi.sum() / self.elapsed.sum()), 1.0) if self.elapsed.any() else 0.0


def rank_times(profile: Profile) -> RankTimes:
    """From MPI_Init to MPI_Finalize, without the time in which recording was stopped."""
    spans = profile.spans
    if STOPPED in profile.names:
        spans = spans.take(spans.phase != profile.names.index(STOPPED))
    return times_in(spans, profiled_ranks(profile))


def stopped_seconds(profile: Profile) -> float:
    """For how long recording was stopped, as a mean over ranks."""
    if STOPPED not in profile.names:
        return 0.0
    stopped = profile.spans.elapsed[profile.spans.phase == profile.names.index(STOPPED)]
    return exact_sum(stopped) / 1e9 / max(len(profiled_ranks(profile)), 1)


def profiled_ranks(profile: Profile) -> Ints:
    return np.unique(profile.spans.rank)


def seconds_by_rank(of_rows: Ints, nanoseconds: Ints, ranks: Ints) -> Floats:
    return sum_by(np.searchsorted(ranks, of_rows), nanoseconds, len(ranks)) / 1e9


def times_in(spans: Spans, ranks: Ints) -> RankTimes:
    return RankTimes(
        ranks, *(seconds_by_rank(spans.rank, t, ranks) for t in (spans.elapsed, spans.in_mpi))
    )
