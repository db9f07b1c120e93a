"""Time in MPI and use of the machine, as the components measure them in every mode.

Times are in nanoseconds. A figure that the kernel hides is HIDDEN. spec/stored.txt says what each
column holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import Columns, Ints, Mask
from peerscope.model.samples import Samples
from peerscope.spec.stored import enumeration

HIDDEN = -1
_THREADED_SHARE = 0.05
# So much of the evidence must point to files, since the kernel also counts pipes and sockets.
_FILE_SHARE = 0.25

TimeKind: Any = enumeration("TimeKind")
UsageFlag: Any = enumeration("UsageFlag", IntFlag)


@dataclass(frozen=True, eq=False)
class Spent(Columns):
    """One row for each thread and kind of call. Collectives have one for each routine."""

    rank: Ints
    thread: Ints  # 0 started MPI
    kind: Ints  # a TimeKind
    routine: Ints  # a position in `Timing.routines`
    exact: Ints
    estimated: Ints


@dataclass(frozen=True, eq=False)
class Usage(Columns):
    """One row for each rank that was timed, in order."""

    rank: Ints
    elapsed: Ints
    observed: Ints
    processor: Ints
    system: Ints
    queued: Ints
    main_processor: Ints
    main_queued: Ints
    resident: Ints
    peak_resident: Ints
    bytes_read: Ints
    bytes_written: Ints
    reads: Ints
    writes: Ints
    storage_bytes: Ints
    io_system: Ints
    own: Ints
    idle: Ints
    calls: Ints
    busy_threads: Ints
    flags: Ints
    io_looks: Ints
    file_looks: Ints
    disk_sleeps: Ints
    other_sleeps: Ints

    def uses_files(self) -> Mask:
        """Whether a rank's reads and writes are of files."""
        seen = (self.file_looks > 0) & (self.file_looks >= _FILE_SHARE * self.io_looks)
        volume = (self.bytes_read + self.bytes_written).clip(0)
        return seen | (self.storage_bytes.clip(0) >= _FILE_SHARE * volume)


@dataclass(frozen=True, eq=False)
class Course(Columns):
    """Each rank's running totals at up to 50 moments, by rank and then by time."""

    rank: Ints
    elapsed: Ints
    in_mpi: Ints
    processor: Ints
    queued: Ints
    resident: Ints
    io_bytes: Ints


@dataclass(frozen=True, eq=False)
class Timing:
    spent: Spent
    usage: Usage
    course: Course  # of the ranks in `in_detail`
    routines: Sequence[str]  # the first is empty: not a collective
    samples: Samples | None  # of the same ranks; earlier releases took none
    in_detail: Usage  # of all ranks, or in a large job of those that stand in for the others
    stand_in: Ints  # for each row of `usage`, its row of `in_detail`

    @property
    def weights(self) -> Ints:
        """For how many ranks each row of `in_detail` stands."""
        return np.bincount(self.stand_in, minlength=len(self.in_detail))

    def seconds_by_rank(self, rows: Mask, column: Ints | None = None) -> NDArray[np.float64]:
        """The chosen rows of `spent`, or one column of them, summed for each row of `usage`."""
        spent, chosen = self.spent, np.flatnonzero(rows)
        values = spent.exact[chosen] + spent.estimated[chosen] if column is None else column[chosen]
        sums = np.bincount(spent.rank[chosen], values, self.usage.rank.max(initial=0) + 1)
        seconds: NDArray[np.float64] = sums[self.usage.rank] / 1e9
        return seconds

    def file_seconds(self) -> NDArray[np.float64]:
        """The first thread's time in MPI-IO, for each row of `usage`."""
        return self.seconds_by_rank((self.spent.kind == TimeKind.FILE) & (self.spent.thread == 0))

    @cached_property
    def threaded_ranks(self) -> Ints:
        """Those whose other threads spent enough time in MPI to make the first's misleading."""
        others = self.seconds_by_rank(self.spent.thread > 0)
        return self.usage.rank[others * 1e9 > _THREADED_SHARE * self.usage.elapsed]
