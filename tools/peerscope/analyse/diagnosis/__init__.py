"""Why a job is slow: its causes, costliest first. docs/diagnosis.md states the rules.

A rule is a function from a job and its `Budget` to diagnoses. To add one, list it below.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

from peerscope.analyse.balance import balance_of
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
from peerscope.model.timing import HIDDEN
from peerscope.wording import percent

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


@lru_cache(maxsize=1)
def diagnose(job: Job) -> tuple[Diagnosis, ...]:
    """Empty for a healthy job."""
    balance = balance_of(job)
    budget = Budget.of(job, balance) if balance and balance.seconds > 0 else None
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
    balance = balance_of(job)
    seconds = balance.seconds if balance else job.launch.seconds
    return [one.sentence(seconds) for one in diagnose(job)]


def without_diagnosis(job: Job) -> str:
    """What to say of a job that has none. It speaks only of what was measured."""
    if job.missing or not job.recorded.all():
        return "None, but the record is partly missing: see the caveats."
    balance = balance_of(job)
    if balance is None:
        return "Nothing stands out in the traffic. Time was not measured."
    if balance.seconds < NOTABLE_SECONDS:
        return "Nothing stands out in the traffic. The job is too short for its times to tell."
    by_profiler = job.critical_path is not None and job.critical_path.processor_waits is not None
    if (job.timing.usage.queued == HIDDEN).any() if job.timing else not by_profiler:
        return "Nothing stands out in the times. Waiting for a processor was not measured."
    if job.timing and len(job.timing.threaded_ranks()):
        return "Nothing stands out, but the balance of work was not judged: see the caveats."
    share = balance.times.mpi_share
    if share >= _MOSTLY_MPI:
        return (
            f"No cause was found, but {percent(share, 1)} of the time is in MPI: the job is bound "
            "by the volume of its messages, or by waits that `run --critical-path` can trace."
        )
    return "Nothing stands out."


def _rank(one: Diagnosis) -> tuple[int, float]:
    place = _FIRST.index(one.code) if one.code in _FIRST else len(_FIRST)
    return place, -(one.seconds_lost or 0)
