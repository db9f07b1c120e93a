"""What `diff` keeps of a run's times, so that memory never holds those of both runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from peerscope.analyse.code import Code, code_of
from peerscope.analyse.diagnosis import Diagnosis, diagnose
from peerscope.analyse.loss_tree import is_crowded
from peerscope.model import Job, memo
from peerscope.model.accounting import breakdown_of, times_of
from peerscope.model.rank_times import RankTimes
from peerscope.model.unfinished import Unfinished

WHOLE_LIFE = "whole life"


@dataclass(frozen=True)
class Digest:
    """Seconds are means over the ranks, and are empty if they were not measured."""

    causes: tuple[Diagnosis, ...]
    code: Code | None
    has_timing: bool  # of the components
    parts: Mapping[str, float]
    profiled_parts: Mapping[str, float]  # the profiler's, if it ran
    uses: Mapping[str, float]  # a stop of the whole job is no change in the application
    error_seconds: float
    is_crowded: bool


# Of the first run and the second, by the job that `digested` has left.
Digests = Mapping[Job, Digest]


def digested(job: Job) -> tuple[Job, Digest]:
    """The job without its times, and what they said."""
    breakdown, uses = breakdown_of(job), dict[str, float]()
    if breakdown and breakdown.error_seconds is not None:
        uses[WHOLE_LIFE] = breakdown.seconds - breakdown.job_stopped
        uses |= breakdown.means.items()
        uses["stopped"] -= breakdown.job_stopped
    digest = Digest(
        diagnose(job),
        code_of(job),
        job.timing is not None,
        _means(breakdown.times if breakdown else None),
        _means(times_of(job)),
        uses,
        (breakdown.error_seconds or 0) if breakdown else 0,
        breakdown is not None and is_crowded(breakdown),
    )
    memo.forget()
    totals = job.totals.for_matrices()
    return replace(job, totals=totals, timing=None, facts={}, unfinished=Unfinished()), digest


def running_code(digests: Digests) -> dict[Job, Code]:
    """Empty unless all runs saw theirs."""
    codes = {job: o.code for job, o in digests.items() if o.code and o.code.stacks.has_running_code}
    return codes if len(codes) == len(digests) else {}


def _means(times: RankTimes | None) -> dict[str, float]:
    return {name: float(one.mean()) for name, one in times.parts().items()} if times else {}
