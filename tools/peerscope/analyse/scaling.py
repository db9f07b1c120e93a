"""Speed-up and POP's efficiencies over runs of several sizes. docs/comparing.md defines them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from peerscope.analyse.loss_tree import is_crowded
from peerscope.analyse.losses import factors_of
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.breakdown import Use

GOOD_EFFICIENCY = 0.7
# Above this, a loss is too small to name its cause.
_UNLIMITED = 0.9


@dataclass(frozen=True)
class Times:
    """One run. Useful time is as in `Breakdown`; None unless it is known for every rank."""

    ranks: int
    seconds: float
    mean_useful: float | None = None
    max_useful: float | None = None
    shared_cores: bool = False
    with_init: bool = False  # the seconds take in part of MPI_Init and MPI_Finalize
    uses: Mapping[Use, float] = field(default_factory=dict)  # the mean seconds of a rank


@dataclass(frozen=True)
class Factors:
    """Their product is the efficiency. The fields are keys of the JSON."""

    computation_scaling: float
    load_balance: float
    communication: float

    @property
    def parallel(self) -> float:
        return self.load_balance * self.communication


@dataclass(frozen=True)
class Size:
    """The runs of one rank count."""

    ranks: int
    repeats: Sequence[float]  # the seconds of each run that counts
    left_out: int  # runs that shared cores, where others did not
    shared_cores: bool
    speedup: float
    ideal_speedup: float
    efficiency: float
    factors: Factors | None
    uses: Mapping[Use, float]  # of the run whose length is nearest the median

    @property
    def seconds(self) -> float:
        return median(self.repeats)

    @property
    def spread(self) -> float:
        return (max(self.repeats) - min(self.repeats)) / self.seconds

    @property
    def relative_efficiency(self) -> float:
        return self.speedup / self.ideal_speedup


@dataclass(frozen=True)
class Scaling:
    weak: bool
    sizes: Sequence[Size]  # by rising rank count; empty if a run has no times
    base: int  # the rank count whose speed-up is 1

    @property
    def judged(self) -> list[Size]:
        """The sizes whose times tell of the code and not of the machine, if there are two."""
        sizes = [size for size in self.sizes if not size.shared_cores]
        return sizes if len(sizes) > 1 else []

    @property
    def efficient_up_to(self) -> int | None:
        ranks = None
        for size in self.judged:
            if size.efficiency <= GOOD_EFFICIENCY:
                break
            ranks = size.ranks
        return ranks

    @property
    def limit(self) -> str | None:
        """The lowest factor of the largest size that is judged."""
        if not self.judged or (last := self.judged[-1]).efficiency >= _UNLIMITED:
            return None
        factors = vars(last.factors) if last.factors else {}
        return min(factors, key=factors.__getitem__) if factors else None


def times_of(job: Job) -> Times | None:
    breakdown = breakdown_of(job)
    if breakdown is None:
        return Times(job.ranks, job.launch.seconds, with_init=True) if job.launch.seconds else None
    shared = is_crowded(breakdown)
    times = Times(job.ranks, breakdown.run_seconds, shared_cores=shared, uses=breakdown.means)
    if len(breakdown.ranks) < job.ranks or job.has_threads_in_mpi:
        return times
    useful = breakdown.useful
    return replace(times, mean_useful=float(useful.mean()), max_useful=float(useful.max()))


def of_runs(runs: Sequence[Times], weak: bool) -> Scaling:
    by_ranks: dict[int, list[Times]] = defaultdict(list)
    for one in sorted(runs, key=lambda one: one.ranks):
        by_ranks[one.ranks].append(one)
    counted = {
        ranks: [one for one in repeats if not one.shared_cores] or repeats
        for ranks, repeats in by_ranks.items()
    }
    typical = list(map(_median, counted.values()))
    if not typical:
        return Scaling(weak, [], 0)
    base = min(typical, key=lambda one: one.shared_cores)

    def size(one: Times) -> Size:
        ideal = one.ranks / base.ranks
        problem = ideal if weak else 1  # in units of the base's
        factors = None
        if base.mean_useful and one.mean_useful and one.max_useful:
            ideal_useful = problem * base.mean_useful / ideal
            factors = Factors(
                *factors_of(ideal_useful, one.mean_useful, one.max_useful, one.seconds)
            )
        repeats = [run.seconds for run in counted[one.ranks]]
        left_out = len(by_ranks[one.ranks]) - len(repeats)
        speedup = problem * base.seconds / one.seconds
        efficiency = speedup / ideal * (base.mean_useful or base.seconds) / base.seconds
        return Size(
            one.ranks,
            repeats,
            left_out,
            one.shared_cores,
            speedup,
            ideal,
            efficiency,
            factors,
            one.uses,
        )

    return Scaling(weak, list(map(size, typical)), base.ranks)


def _median(runs: Sequence[Times]) -> Times:
    """Of the times and not of the factors, whose product would then not be the efficiency."""
    means = [run.mean_useful for run in runs if run.mean_useful is not None]
    maxima = [run.max_useful for run in runs if run.max_useful is not None]
    useful = (median(means), median(maxima)) if len(means) == len(runs) else (None, None)
    seconds = median(run.seconds for run in runs)
    nearest = min(runs, key=lambda run: abs(run.seconds - seconds))
    return Times(runs[0].ranks, seconds, *useful, runs[0].shared_cores, uses=nearest.uses)
