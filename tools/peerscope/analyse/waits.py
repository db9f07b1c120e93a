"""Who waits for whom, and the findings that name a cause."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peerscope.analyse.efficiency import processor_wait_seconds, whole_run
from peerscope.model import Job
from peerscope.model.arrays import distinct
from peerscope.model.critical_path import CriticalPath
from peerscope.wording import percent, rank_list

_NOTABLE_SECONDS = 0.1
_NOTABLE_SHARE = 0.1
_POOR_FACTOR = 0.8
# A rank that waits less than this share of the longest wait for the same cause is not named.
_FELLOW_SHARE = 0.25

_CURES = {
    "load_balance": "the work is spread unevenly. Give the busiest less",
    "serialisation": "work that could overlap runs in turn. Shorten the chain of dependences",
    "transfer": "time goes into the runtime itself. Communicate and synchronise less often",
}


@dataclass(frozen=True)
class Wait:
    rank: int
    on: int
    routine: str
    seconds: float


def by_routine(path: CriticalPath) -> list[Wait]:
    """Summed over call sites, largest first."""
    waits = path.waits
    keys, which = distinct(waits.rank, waits.on, waits.routine)
    seconds = (np.bincount(which, waits.time) / 1e9).tolist()
    found = (
        Wait(rank, on, path.names[routine], time)
        for (rank, on, routine), time in zip(keys, seconds, strict=True)
    )
    return sorted(found, key=lambda wait: -wait.seconds)


def causes_of_waiting(job: Job) -> Iterator[str]:
    """Findings: whom the ranks wait for longest, and the factor that costs most."""
    path = job.critical_path
    whole = whole_run(path) if path else None
    if path is None or whole is None or whole.elapsed_seconds < _NOTABLE_SECONDS:
        return
    yield from _longest_wait(path, whole.elapsed_seconds)
    parts = {"": whole.factors}
    if path.has_openmp:
        parts = {"MPI ": whole.mpi, "OpenMP ": whole.openmp}
    value, part, name = min(
        (factors.by_name()[name], part, name) for part, factors in parts.items() for name in _CURES
    )
    waited, _ = processor_wait_seconds(path) or (0, 0)
    lost = whole.elapsed_seconds - whole.critical_path_seconds
    if whole.factors.transfer < _POOR_FACTOR and 2 * waited >= lost:
        yield (
            f"Efficiency: {whole.factors.parallel:.2f}, with threads waiting for a processor "
            f"{percent(min(waited, whole.elapsed_seconds), whole.elapsed_seconds)} of the run. "
            "Give each rank and thread a core of its own."
        )
    elif value < _POOR_FACTOR:
        yield (
            f"Efficiency: {whole.factors.parallel:.2f}, mostly for {part}{name.replace('_', ' ')} "
            f"({value:.2f}): {_CURES[name]}."
        )


def _longest_wait(path: CriticalPath, elapsed: float) -> Iterator[str]:
    waits = path.waits
    if not len(waits.time):
        return
    causes, which = np.unique(waits.on * len(path.names) + waits.routine, return_inverse=True)
    worst = int(np.bincount(which, waits.time).argmax())
    on, routine = divmod(int(causes[worst]), len(path.names))
    seconds = np.bincount(waits.rank[which == worst], waits.time[which == worst]) / 1e9
    ranks = np.flatnonzero(seconds >= _FELLOW_SHARE * seconds.max())
    mean = float(seconds[ranks].mean())
    if mean >= _NOTABLE_SHARE * elapsed:
        yield (
            f"Waiting: {rank_list(ranks)} wait{'s' * (len(ranks) == 1)} "
            f"{percent(min(mean, elapsed), elapsed)} of the run for rank {on} in "
            f"{path.names[routine]}. {_origin(path)}`peerscope waits RUN` shows where."
        )


def _origin(path: CriticalPath) -> str:
    if not path.delays or 2e9 * (first := path.delays[0]).seconds < path.waits.time.sum():
        return ""
    return f"Most waiting begins on rank {first.rank}, {first.place}. "
