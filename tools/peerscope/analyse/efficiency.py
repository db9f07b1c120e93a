"""The efficiency factors. docs/waits.md defines them."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from peerscope.analyse.losses import factors_of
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
    """Each of `factors` is the product of its MPI and its OpenMP part. The latter may exceed 1."""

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


def processor_wait_seconds(path: CriticalPath) -> tuple[float, float] | None:
    """The mean over threads: in all, and the part at work. None if the kernel hides it."""
    if (waits := path.processor_waits) is None or not len(path.paths.rank):
        return None
    _, rows = np.unique(path.paths.rank, return_index=True)
    threads = max(int(path.paths.threads[rows].sum()), 1)
    return int(waits.waited.sum()) / 1e9 / threads, int(waits.at_work.sum()) / 1e9 / threads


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

    def by_rank(column: Ints) -> NDArray[np.float64]:
        # A rank may catch up in one phase with work that others did in another.
        times = np.minimum(column, paths.elapsed) if is_part else column
        return np.bincount(rank, times[of_paths], len(threads)) / 1e9

    # Each step adds one kind of loss. Ranks start and change phases at slightly different times,
    # which must not make a step negative.
    outside_mpi = np.maximum(by_rank(paths.process_outside_mpi), busiest)[threads > 0]
    mean, most, critical, ideal_mpi, elapsed = np.maximum.accumulate(
        [
            _ratio(useful.sum(), threads.sum()),
            busiest.max(),
            max(by_rank(paths.process_useful).max(), by_rank(paths.useful).max()),
            max(outside_mpi.max(), by_rank(paths.outside_mpi).max()),
            by_rank(paths.elapsed).max(),
        ]
    ).tolist()
    if not path.has_mpi:
        outside_mpi[:] = ideal_mpi = elapsed
    whole = Factors(*factors_of(mean, most, critical, elapsed))
    mpi = Factors(
        *factors_of(float(outside_mpi.mean()), float(outside_mpi.max()), ideal_mpi, elapsed)
    )
    return Efficiency(
        whole,
        mpi,
        Factors(*map(_ratio, astuple(whole), astuple(mpi))),
        mean,
        most,
        critical,
        ideal_mpi,
        min(max(float(by_rank(paths.outside_openmp).max()), critical), elapsed),
        elapsed,
    )
