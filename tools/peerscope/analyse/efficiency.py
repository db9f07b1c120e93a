"""The efficiency factors. docs/critical-path.md defines them."""

from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import Ints, Mask
from peerscope.model.critical_path import CriticalPath

FACTORS = ("parallel", "load_balance", "communication", "serialisation", "transfer")


@dataclass(frozen=True)
class Factors:
    load_balance: float
    serialisation: float
    transfer: float

    @property
    def communication(self) -> float:
        return self.serialisation * self.transfer

    @property
    def parallel(self) -> float:
        return self.load_balance * self.communication

    def by_name(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in FACTORS}


@dataclass(frozen=True)
class Efficiency:
    """Each of `factors` is the product of its MPI and its OpenMP part."""

    factors: Factors
    mpi: Factors
    openmp: Factors
    mean_useful_seconds: float
    max_useful_seconds: float
    critical_path_seconds: float
    ideal_mpi_seconds: float
    ideal_openmp_seconds: float
    elapsed_seconds: float


def whole_run(path: CriticalPath) -> Efficiency | None:
    """None if the clocks never ran."""
    return _efficiency(path, path.threads.phase >= 0, path.paths.phase >= 0, is_part=False)


def by_phase(path: CriticalPath) -> dict[str, Efficiency]:
    """Empty if the run has no phases. The name of the time outside all phases is empty."""
    phases = dict.fromkeys(path.paths.phase.tolist() if path.paths.phase.any() else [])
    found = {
        path.names[phase]: _efficiency(
            path, path.threads.phase == phase, path.paths.phase == phase, is_part=True
        )
        for phase in phases
    }
    return {name: one for name, one in found.items() if one}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 1.0


def _efficiency(
    path: CriticalPath, of_threads: Mask, of_paths: Mask, is_part: bool
) -> Efficiency | None:
    paths, rank = path.paths, path.paths.rank[of_paths]
    if not len(rank):
        return None
    threads = np.zeros(int(paths.rank.max()) + 1)
    threads[rank] = paths.threads[of_paths]

    keys = path.threads.rank[of_threads].astype(np.int64) << 32 | path.threads.thread[of_threads]
    distinct, which = np.unique(keys, return_inverse=True)
    useful = np.bincount(which, path.threads.useful[of_threads]) / 1e9
    busiest = np.zeros(len(threads))
    np.maximum.at(busiest, distinct >> 32, useful)

    def longest(column: Ints) -> float:
        # A rank may catch up in one phase with work that others did in another.
        times = np.minimum(column, paths.elapsed) if is_part else column
        return float(np.bincount(rank, times[of_paths]).max()) / 1e9

    # Each step adds one kind of loss. Ranks start and change phases at slightly different times,
    # which must not make a step negative.
    mean, mean_busiest, most, in_process, critical, ideal_mpi, elapsed = np.maximum.accumulate(
        [
            _ratio(useful.sum(), threads.sum()),
            _ratio((busiest * threads).sum(), threads.sum()),
            busiest.max(),
            longest(paths.process_useful),
            longest(paths.useful),
            longest(paths.outside_mpi),
            longest(paths.elapsed),
        ]
    ).tolist()
    return Efficiency(
        Factors(_ratio(mean, most), _ratio(most, critical), _ratio(critical, elapsed)),
        Factors(
            _ratio(mean_busiest, most), _ratio(in_process, critical), _ratio(ideal_mpi, elapsed)
        ),
        Factors(_ratio(mean, mean_busiest), _ratio(most, in_process), _ratio(critical, ideal_mpi)),
        mean,
        most,
        critical,
        ideal_mpi,
        min(max(longest(paths.outside_openmp), critical), elapsed),
        elapsed,
    )
