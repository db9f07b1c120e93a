"""Which functions do not scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import hypot

from peerscope.analyse.code import code_of
from peerscope.analyse.functions import functions
from peerscope.analyse.scaling import Scaling
from peerscope.model import Job

_KEPT = 50
_NOTABLE_SHARE = 0.1  # of the largest run's computing


@dataclass(frozen=True)
class OwnTimes:
    """Of one run: the mean rank's seconds by function and module."""

    seconds: Mapping[tuple[str, str], float]
    error_seconds: float

    @classmethod
    def of(cls, job: Job) -> "OwnTimes | None":
        if (code := code_of(job)) is None:
            return None
        seconds: dict[tuple[str, str], float] = {}
        for one in functions(code):
            seconds[one.name, one.module] = (
                seconds.get((one.name, one.module), 0) + one.self_seconds
            )
        return cls(seconds, code.error_seconds)


@dataclass(frozen=True)
class FunctionScaling:
    """The fields are keys of the JSON."""

    name: str
    module: str
    self_seconds: Mapping[int, float]  # by rank count
    # On the largest size that is judged: its time beyond what perfect scaling would leave.
    excess_seconds: float | None
    scales: bool | None  # None if that cannot be judged


def of_runs(runs: Sequence[tuple[int, OwnTimes]], scaling: Scaling) -> list[FunctionScaling]:
    """Those that scale worst first. Repeats are averaged."""
    sizes: dict[int, list[OwnTimes]] = {}
    for ranks, times in runs:
        sizes.setdefault(ranks, []).append(times)
    judged = [size.ranks for size in scaling.judged if size.ranks in sizes]
    found = []
    for key in dict.fromkeys(key for _, times in runs for key in list(times.seconds)[:_KEPT]):
        seconds = {n: sum(t.seconds.get(key, 0) for t in of) / len(of) for n, of in sizes.items()}
        excess = scales = None
        if len(judged) > 1:
            first, last = judged[0], judged[-1]
            ideal = 1 if scaling.weak else first / last
            excess = seconds[last] - ideal * seconds[first]
            error = hypot(sizes[last][0].error_seconds, ideal * sizes[first][0].error_seconds)
            scales = excess <= max(error, _NOTABLE_SHARE * sum(sizes[last][0].seconds.values()))
        if any(seconds.values()):
            found.append(FunctionScaling(*key, seconds, excess, scales))
    return sorted(found, key=lambda f: (f.scales is not False, -f.self_seconds[max(sizes)]))[:_KEPT]
