"""Why a job is slow: its causes, costliest first. docs/diagnosis.md states the rules.

A rule is a function from a job and its `Budget` to diagnoses. To add one, list it below.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

from peerscope.analyse.diagnosis import processors, transfers, work
from peerscope.analyse.diagnosis.budget import NOTABLE_SECONDS, Budget
from peerscope.analyse.diagnosis.collectives import collective_algorithms
from peerscope.analyse.diagnosis.ending import ending
from peerscope.analyse.diagnosis.entry import Diagnosis
from peerscope.analyse.diagnosis.files import file_io
from peerscope.analyse.diagnosis.floods import small_messages
from peerscope.analyse.diagnosis.hot_spots import hot_spots
from peerscope.analyse.diagnosis.memory import memory_growth
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.breakdown import Use
from peerscope.model.timing import HIDDEN
from peerscope.wording import USE_NAMES, duration, percent

__all__ = ["Diagnosis", "diagnose", "findings", "without_diagnosis"]

# In the order in which they are charged: a cause comes before the symptoms that it explains.
# These need only counts, and give a cost if there are times.
_OF_TRAFFIC: tuple[Callable[[Job, Budget | None], Iterator[Diagnosis]], ...] = (
    transfers.slow_transport,
    collective_algorithms,
    hot_spots,
    transfers.poor_placement,
    small_messages,
)
_OF_TIMES: tuple[Callable[[Job, Budget], Iterator[Diagnosis]], ...] = (
    processors.too_many_threads,
    processors.shared_cores,
    file_io,
    memory_growth,
    work.serialisation,
    work.imbalance,
    work.uneven_threads,
    processors.idle_cores,
)
# Whatever they cost: the first end the job, and the last distorts every other figure.
_FIRST = ("hang", "incomplete", "too-many-threads")
_MOSTLY_MPI = 0.5
# No rule explains these uses, so a large one is at least named.
_UNJUDGED: tuple[Use, ...] = ("start_up", "kernel", "asleep", "stopped", "shut_down")
_UNJUDGED_SHARE, _UNJUDGED_SECONDS = 0.25, 1.0


@lru_cache(maxsize=1)
def diagnose(job: Job) -> tuple[Diagnosis, ...]:
    """Empty for a healthy job."""
    breakdown = breakdown_of(job)
    budget = Budget.of(job, breakdown) if breakdown else None
    found = list(ending(job))
    if found and found[0].code == "hang":
        # Its times are mostly of the hang.
        return tuple(found)
    if job.kinds:
        found += [one for rule in _OF_TRAFFIC for one in rule(job, budget)]
    if budget:
        found += [one for rule in _OF_TIMES for one in rule(job, budget)]
    return tuple(sorted(found, key=_rank))


def findings(job: Job) -> list[str]:
    """The diagnosis in sentences."""
    breakdown = breakdown_of(job)
    seconds = breakdown.run_seconds if breakdown else job.launch.seconds
    return [one.sentence(seconds) for one in diagnose(job)]


def without_diagnosis(job: Job) -> str:
    """What to say of a job that has none. It speaks only of what was measured."""
    if job.missing or not job.recorded.all():
        return "None, but the record is partly missing: see the caveats."
    breakdown = breakdown_of(job)
    if breakdown is None:
        return "Nothing stands out in the traffic. Time was not measured."
    means = breakdown.means | {"stopped": breakdown.of("stopped").mean() - breakdown.job_stopped}
    use = max(_UNJUDGED, key=lambda one: means.get(one, 0))
    if means.get(use, 0) >= max(_UNJUDGED_SECONDS, _UNJUDGED_SHARE * breakdown.seconds):
        seconds = f"{duration(means[use])} of its {duration(breakdown.seconds)}"
        return f"No cause was found, but the mean rank spends {seconds} {USE_NAMES[use]}."
    if breakdown.run_seconds < NOTABLE_SECONDS:
        return "Nothing stands out in the traffic. The job is too short for its times to tell."
    by_profiler = job.critical_path is not None and job.critical_path.processor_waits is not None
    if (job.timing.usage.queued == HIDDEN).any() if job.timing else not by_profiler:
        return "Nothing stands out in the times. Waiting for a processor was not measured."
    if job.has_threads_in_mpi:
        return "Nothing stands out, but the balance of work was not judged: see the caveats."
    in_mpi = float(breakdown.of("mpi", "mpi_io").mean())
    if in_mpi >= _MOSTLY_MPI * breakdown.run_seconds:
        share = percent(in_mpi, breakdown.seconds)
        return (
            f"No cause was found, but {share} of the time is in MPI: the job is bound "
            "by the volume of its messages, or by waits that `run --critical-path` can trace."
        )
    return "Nothing stands out."


def _rank(one: Diagnosis) -> tuple[int, float]:
    place = _FIRST.index(one.code) if one.code in _FIRST else len(_FIRST)
    return place, -(one.seconds_lost or 0)
