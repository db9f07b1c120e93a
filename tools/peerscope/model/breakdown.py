"""Every second of every rank, by use. docs/times.md defines the uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from peerscope.model.arrays import Floats, Ints
from peerscope.model.rank_times import RankTimes

Use = Literal[
    "start_up",
    "computing",
    "files",
    "kernel",
    "asleep",
    "mpi",
    "mpi_io",
    "processor_wait",
    "stopped",
    "finished",
    "shut_down",
]
USES: tuple[Use, ...] = get_args(Use)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Seconds of the thread that started MPI, with an entry for each rank in `ranks`.

    A rank's uses add up to `seconds`. A use that the run did not record is absent.
    """

    ranks: Ints
    uses: Mapping[Use, Floats]
    error_seconds: float | None  # of any one rank's use, 19 times in 20; None if it was not sampled
    processor_wait_in_mpi: Floats
    job_stopped: float  # the time in which all ranks were stopped
    estimated: Floats  # the part of the time in MPI that was not seen whole
    own: Floats  # about what peerscope cost
    own_outside: Floats  # the part of that which looks like computing

    def of(self, *uses: Use) -> Floats:
        """Their sum."""
        return sum((self.uses[use] for use in uses if use in self.uses), np.zeros(len(self.ranks)))

    @cached_property
    def seconds(self) -> float:
        """From the start of the first process to the end of the last MPI_Finalize."""
        return float(self.of(*USES).max())

    @cached_property
    def means(self) -> dict[Use, float]:
        return {use: float(seconds.mean()) for use, seconds in self.uses.items()}

    @cached_property
    def elapsed(self) -> Floats:
        """From the end of MPI_Init to MPI_Finalize, without `job_stopped`."""
        return (
            self.useful + self.of("mpi", "mpi_io", "processor_wait", "stopped") - self.job_stopped
        )

    @cached_property
    def run_seconds(self) -> float:
        return float(self.elapsed.max())

    @cached_property
    def useful(self) -> Floats:
        """The application's own time, whatever it did with it."""
        return self.of("computing", "files", "kernel", "asleep")

    @cached_property
    def in_mpi(self) -> Floats:
        """From entering a call to leaving it, with or without a processor."""
        return self.of("mpi", "mpi_io") + self.processor_wait_in_mpi

    @property
    def times(self) -> RankTimes:
        return RankTimes(self.ranks, self.elapsed, self.in_mpi)
