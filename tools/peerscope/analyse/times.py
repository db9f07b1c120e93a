"""Sums of the time in MPI by routine, site, phase and kind of call. Times are in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import Floats, Ints, compact, exact_sum, run_starts
from peerscope.model.breakdown import Breakdown
from peerscope.model.profile import Calls, Profile, Site
from peerscope.model.rank_times import RankTimes, profiled_ranks, seconds_by_rank, times_in
from peerscope.model.timing import TimeKind, Timing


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


@dataclass(frozen=True)
class CallSum:
    """Calls of one routine, summed over ranks."""

    routine: str
    calls: int
    seconds: float
    shortest: float
    longest: float
    longest_rank: int
    bytes: int
    over_ranks: OverRanks


@dataclass(frozen=True, eq=False)
class PhaseTimes:
    name: str
    own: RankTimes
    with_nested: float  # the mean over ranks
    routines: Sequence[CallSum]


@dataclass(frozen=True)
class KindOfCall:
    """The means over ranks."""

    name: str  # a collective's routine, or else the kind
    kind: str
    seconds: float
    estimated_seconds: float


def kinds_of_call(timing: Timing, breakdown: Breakdown) -> list[KindOfCall]:
    """Most time first."""
    spent = (
        timing.spent.take(timing.spent.thread == 0) if timing.spent.thread.any() else timing.spent
    )
    keys, which = compact(spent.routine * len(TimeKind) + spent.kind)
    exact, estimated = (np.bincount(which, one) for one in (spent.exact, spent.estimated))
    scale = 1e-9 / len(timing.usage)
    if timing.samples and len(keys):  # they divide the breakdown's time
        scale = breakdown.in_mpi.mean() / max((exact + estimated).sum(), 1)
    found = []
    for key, measured, sampled in zip(keys.tolist(), exact * scale, estimated * scale, strict=True):
        routine, kind = divmod(key, len(TimeKind))
        name = TimeKind(kind).name.lower()
        total = float(measured + sampled)
        found.append(KindOfCall(timing.routines[routine] or name, name, total, float(sampled)))
    return sorted(found, key=lambda one: -one.seconds)


def routines(profile: Profile) -> list[CallSum]:
    """Most time first."""
    return _by_routine(profile.routines, profile.names, profiled_ranks(profile))


def sites(profile: Profile) -> list[tuple[Site, CallSum]]:
    """Most time first. The calls of one routine from one line are one site, however compiled."""
    first: dict[object, int] = {}
    merged = [
        first.setdefault((one.function, one.file, one.line) if one.line else one, position)
        for position, one in enumerate(profile.sites)
    ]
    calls, ranks = profile.site_calls, profiled_ranks(profile)
    site = np.array(merged, np.int64)[calls.where]
    found = [
        (profile.sites[site[rows[0]]], total)
        for rows in _groups(site)
        for total in _by_routine(calls.take(rows), profile.names, ranks)
    ]
    return sorted(found, key=lambda pair: -pair[1].seconds)


def phases(profile: Profile) -> list[PhaseTimes]:
    """In the order they began, with the time outside all phases under the empty name."""
    spans, calls, ranks = profile.spans, profile.routines, profiled_ranks(profile)
    groups = sorted(_groups(spans.phase), key=lambda rows: int(rows[0]))
    own = {int(spans.phase[rows[0]]): times_in(spans.take(rows), ranks) for rows in groups}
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
            longest_rank=int(part.rank[part.longest.argmax()]),
            bytes=exact_sum(part.bytes),
            over_ranks=OverRanks.of(seconds_by_rank(part.rank, part.total, ranks), ranks),
        )
        for part in map(calls.take, _groups(calls.routine))
    ]
    return sorted(sums, key=lambda one: (-one.seconds, one.routine))
