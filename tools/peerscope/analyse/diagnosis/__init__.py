"""Why a job is slow: its causes, costliest first. docs/diagnosis.md says what each means.

A rule is a pure function of a job and its `LossTree`. It claims seconds of the branches that it
explains, and `diagnose` grants no more than a branch has left.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from peerscope.analyse.diagnosis import hot_code, life, pauses, processors, threads, transfers, work
from peerscope.analyse.diagnosis.collectives import collective_algorithms
from peerscope.analyse.diagnosis.ending import ending
from peerscope.analyse.diagnosis.entry import Diagnosis
from peerscope.analyse.diagnosis.files import file_io
from peerscope.analyse.diagnosis.floods import small_messages
from peerscope.analyse.diagnosis.hot_spots import hot_spots
from peerscope.analyse.diagnosis.memory import memory_growth
from peerscope.analyse.diagnosis.mpi_work import mpi_overhead
from peerscope.analyse.diagnosis.verdict import without_diagnosis
from peerscope.analyse.loss_tree import NOTABLE_SECONDS, NOTABLE_SHARE, LossTree, loss_tree
from peerscope.model import Job
from peerscope.model.memo import remembered

__all__ = ["Diagnosis", "diagnose", "findings", "without_diagnosis"]

# Of two rules on one branch, the cause comes before the symptom.
# These need only counts, and give a cost if there are times.
_OF_TRAFFIC: tuple[Callable[[Job, LossTree | None], Iterator[Diagnosis]], ...] = (
    transfers.slow_transport,
    transfers.no_single_copy,
    collective_algorithms,
    hot_spots,
    transfers.poor_placement,
    small_messages,
)
_OF_TIMES: tuple[Callable[[Job, LossTree], Iterator[Diagnosis]], ...] = (
    life.start_up,
    life.shut_down,
    processors.too_many_threads,
    processors.quota,
    processors.shared_cores,
    pauses.stops,
    file_io,
    pauses.sleeping,
    memory_growth,
    pauses.system_time,
    mpi_overhead,
    work.serial_phase,
    work.imbalance,
    work.serialisation,
    threads.lock_contention,
    threads.uneven_threads,
    hot_code.slow_library,
    hot_code.interpreter,
    hot_code.unoptimised,
    threads.idle_cores,
)
# These end the job or distort every other figure, so they come first.
_FIRST = ("hang", "incomplete", "wrong-launcher", "too-many-threads")
_WHATEVER_THE_COST = (*_FIRST, "memory-growth")
_OF_WHOLE_LIFE = ("start-up", "shut-down")


@remembered(1)
def diagnose(job: Job) -> tuple[Diagnosis, ...]:
    """Empty for a healthy job."""
    found = [*ending(job), *life.wrong_launcher(job)]
    if found and found[0].code == "hang":
        # Its times are mostly of the hang.
        return tuple(found)
    tree = loss_tree(job)
    claims = [one for rule in _OF_TRAFFIC if job.kinds for one in rule(job, tree)]
    if tree is None:
        return (*found, *claims)
    claims += [one for rule in _OF_TIMES for one in rule(job, tree)]
    return tuple(sorted([*found, *_settled(claims, tree)], key=_rank))


def _settled(claims: list[Diagnosis], tree: LossTree) -> Iterator[Diagnosis]:
    left = dict(tree.losses)
    for one in claims:
        granted = {b: min(max(seconds, 0), left.get(b, 0)) for b, seconds in one.charges.items()}
        lost = float(sum(granted.values()))
        # Other causes are judged by the job as it would be with enough processors.
        length = tree.life if one.code in _OF_WHOLE_LIFE else tree.seconds
        length -= 0 if "processors" in granted else tree.losses["processors"]
        if lost >= max(NOTABLE_SECONDS, NOTABLE_SHARE * length):
            left |= {branch: left.get(branch, 0) - seconds for branch, seconds in granted.items()}
            yield replace(one, seconds_lost=lost, charges=granted)
        elif one.code in _WHATEVER_THE_COST:
            yield replace(one, charges={})


def findings(job: Job) -> list[str]:
    """The diagnosis in sentences."""
    tree = loss_tree(job)
    run = tree.breakdown.run_seconds if tree else job.launch.seconds
    return [
        one.sentence(tree.life if tree and one.code in _OF_WHOLE_LIFE else run)
        for one in diagnose(job)
    ]


def _rank(one: Diagnosis) -> tuple[int, float]:
    place = _FIRST.index(one.code) if one.code in _FIRST else len(_FIRST)
    return place, -(one.seconds_lost or 0)
