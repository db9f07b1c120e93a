"""What each rank's sampler saw, in nanoseconds. spec/stored.txt says what each column holds."""

from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import Columns, Ints


@dataclass(frozen=True, eq=False)
class Lives(Columns):
    """One row for each rank, in order."""

    rank: Ints
    start_up: Ints
    shut_down: Ints
    error: Ints


@dataclass(frozen=True, eq=False)
class Uses(Columns):
    """Each rank's running totals at up to 34 moments, by rank and then by time."""

    rank: Ints
    elapsed: Ints
    computing: Ints
    read_write: Ints
    files: Ints
    kernel: Ints
    asleep: Ints
    stopped: Ints
    mpi: Ints
    mpi_io: Ints
    queued: Ints
    queued_in_mpi: Ints


@dataclass(frozen=True, eq=False)
class Stops(Columns):
    rank: Ints
    elapsed: Ints
    duration: Ints


@dataclass(frozen=True, eq=False)
class LongWaits(Columns):
    rank: Ints
    elapsed: Ints
    duration: Ints


@dataclass(frozen=True, eq=False)
class Processes(Columns):
    """One row for each rank, in order; or none at all."""

    rank: Ints
    before_init: Ints
    ran_before_init: Ints
    last_allocation: Ints
    mapped: Ints
    faults: Ints
    most_threads: Ints


@dataclass(frozen=True, eq=False)
class Samples:
    lives: Lives
    totals: Uses  # each rank's last row
    uses: Uses  # of the ranks in `Timing.in_detail`
    stops: Stops
    long_waits: LongWaits
    processes: Processes

    def all_stopped(self) -> int:
        """For how long every rank was stopped at once."""
        edges = np.concatenate([self.stops.elapsed, self.stops.elapsed + self.stops.duration])
        order = np.argsort(edges, kind="stable")
        stopped = np.cumsum(np.where(order < len(self.stops), 1, -1))
        return int(np.diff(edges[order])[stopped[:-1] >= len(self.lives)].sum())
