"""How far a job had got: its unfinished ranks as last seen, and its traffic on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path
from typing import Any

from peerscope.model.arrays import Floats, Ints, Mask
from peerscope.spec.stored import enumeration

ANY_SOURCE = -2
ANY_TAG = -1

CallFlag: Any = enumeration("CallFlag", IntFlag)


@dataclass(frozen=True, slots=True)
class Call:
    """The call that a thread is in, or was last in. None means that it has no such argument."""

    routine: str
    flags: CallFlag
    seconds: float  # since it began
    peer: int | None = None  # a world rank, or ANY_SOURCE
    tag: int | None = None
    communicator: str | None = None
    pending: Sequence["Call"] = ()  # the first requests that it waits for, each like a call
    pending_count: int = 0  # 0 if they were too many to count

    @property
    def inside(self) -> bool:
        return CallFlag.INSIDE in self.flags


@dataclass(frozen=True, slots=True)
class LastSeen:
    """A rank that has not finished, at its last snapshot."""

    mpi_seconds: float | None  # of the thread that started MPI
    call: Call | None  # of its threads' calls, the oldest under way, or else the latest
    process: int | None  # its number, in its own container


@dataclass(frozen=True, eq=False)
class History:
    """The totals of one node's ranks at some times, and where their snapshots lie."""

    path: Path
    seconds: Floats
    sent: Ints  # by sample, each of SENT_KINDS, and bytes or messages
    offset: Ints
    length: Ints  # 0 if only `sent` was kept

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, rows: Ints | Mask) -> "History":
        places = self.offset[rows], self.length[rows]
        return History(self.path, self.seconds[rows], self.sent[rows], *places)
