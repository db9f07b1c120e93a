"""Sums of the time profile. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import Ints, exact_sum, run_starts, sum_by
from peerscope.model.profile import STOPPED, Calls, Profile, Site, Spans

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class OverRanks:
    """A time over the ranks that have a profile. The fields are keys of the JSON."""

    min_seconds: float
    mean_seconds: float
    max_seconds: float
    min_rank: int
    max_rank: int

    @classmethod
    def of(cls, seconds: Floats, ranks: Ints) -> "OverRanks":
        low, high = int(seconds.argmin()), int(seconds.argmax())
        mean = float(seconds.mean())
        return cls(
            float(seconds[low]), mean, float(seconds[high]), int(ranks[low]), int(ranks[high])
        )


@dataclass(frozen=True, eq=False)
class RankTimes:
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


@dataclass(frozen=True)
class CallSum:
    """Calls of one routine, summed over ranks."""

    routine: str
    calls: int
    seconds: float
    shortest: float
    longest: float
    bytes: int
    over_ranks: OverRanks


@dataclass(frozen=True, eq=False)
class PhaseTimes:
    name: str
    own: RankTimes
    with_nested: float  # the mean over ranks
    routines: Sequence[CallSum]


def rank_times(profile: Profile) -> RankTimes:
    """From MPI_Init to MPI_Finalize, without the time in which recording was stopped."""
    spans = profile.spans
    if STOPPED in profile.names:
        spans = spans.take(spans.phase != profile.names.index(STOPPED))
    return _times(spans, _ranks(profile))


def routines(profile: Profile) -> list[CallSum]:
    """Most time first."""
    return _by_routine(profile.routines, profile.names, _ranks(profile))


def sites(profile: Profile) -> list[tuple[Site, CallSum]]:
    """Most time first. The calls of one routine from one line are one site, however compiled."""
    first: dict[object, int] = {}
    merged = [
        first.setdefault((one.function, one.file, one.line) if one.line else one, position)
        for position, one in enumerate(profile.sites)
    ]
    calls, ranks = profile.site_calls, _ranks(profile)
    site = np.array(merged, np.int64)[calls.where]
    found = [
        (profile.sites[site[rows[0]]], total)
        for rows in _groups(site)
        for total in _by_routine(calls.take(rows), profile.names, ranks)
    ]
    return sorted(found, key=lambda pair: -pair[1].seconds)


def phases(profile: Profile) -> list[PhaseTimes]:
    """In the order they began, with the time outside all phases under the empty name."""
    spans, calls, ranks = profile.spans, profile.routines, _ranks(profile)
    groups = sorted(_groups(spans.phase), key=lambda rows: int(rows[0]))
    own = {int(spans.phase[rows[0]]): _times(spans.take(rows), ranks) for rows in groups}
    inside = {int(calls.where[rows[0]]): calls.take(rows) for rows in _groups(calls.where)}
    mean = {profile.names[phase]: float(times.elapsed.mean()) for phase, times in own.items()}
    return [
        PhaseTimes(
            name := profile.names[phase],
            times,
            sum(s for other, s in mean.items() if other == name or other.startswith(f"{name}/")),
            _by_routine(inside.get(phase, Calls.empty()), profile.names, ranks),
        )
        for phase, times in own.items()
    ]


def _ranks(profile: Profile) -> Ints:
    return np.unique(profile.spans.rank)


def _seconds_by_rank(of_rows: Ints, nanoseconds: Ints, ranks: Ints) -> Floats:
    return sum_by(np.searchsorted(ranks, of_rows), nanoseconds, len(ranks)) / 1e9


def _times(spans: Spans, ranks: Ints) -> RankTimes:
    return RankTimes(
        ranks, *(_seconds_by_rank(spans.rank, t, ranks) for t in (spans.elapsed, spans.in_mpi))
    )


def _groups(keys: Ints) -> list[Ints]:
    """The rows of each distinct key, ascending."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, run_starts(keys[order])[1:]) if len(keys) else []


def _by_routine(calls: Calls, names: Sequence[str], ranks: Ints) -> list[CallSum]:
    sums = [
        CallSum(
            routine=names[part.routine[0]],
            calls=exact_sum(part.calls),
            seconds=exact_sum(part.total) / 1e9,
            shortest=int(part.shortest.min()) / 1e9,
            longest=int(part.longest.max()) / 1e9,
            bytes=exact_sum(part.bytes),
            over_ranks=OverRanks.of(_seconds_by_rank(part.rank, part.total, ranks), ranks),
        )
        for part in map(calls.take, _groups(calls.routine))
    ]
    return sorted(sums, key=lambda one: (-one.seconds, one.routine))
