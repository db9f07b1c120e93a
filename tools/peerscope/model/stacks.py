"""The ranks' sampled stacks, as one tree for the whole job. Times are in nanoseconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from peerscope.model.arrays import Columns, Floats, Ints, float_sums
from peerscope.spec.stored import enumeration

FrameFlag: Any = enumeration("FrameFlag", IntFlag)
StackState: Any = enumeration("StackState", IntFlag)

EMPTY = 0  # the stack without frames
CUT_OFF = "(callers not found)"
UNSEEN_CALL = "(an MPI call)"


@dataclass(frozen=True)
class Module:
    """An executable or library."""

    path: str
    build_id: str = ""
    is_public: bool = False  # every user can read it

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Frame:
    """A place in a function. `file` is empty and `line` 0 if they are not known."""

    symbol: str  # empty in a stripped module
    module: Module
    file: str = ""
    line: int = 0
    flags: int = 0

    @property
    def function(self) -> str:
        if self.flags & (FrameFlag.CUT_OFF.value | FrameFlag.UNSEEN_CALL.value):
            return CUT_OFF if self.flags & FrameFlag.CUT_OFF.value else UNSEEN_CALL
        return self.symbol or f"[{self.module.name}]"

    @property
    def is_python(self) -> bool:
        return bool(self.flags & FrameFlag.PYTHON.value)

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same for all lines of a function. Python's are told apart by their files."""
        return self.function, self.module.name, self.file if self.is_python else ""

    @property
    def source(self) -> str:
        """Such as `mesh.f90:212`, or else the module."""
        name = self.file.rpartition("/")[2]
        return f"{name}:{self.line}" if name and self.line else name or self.module.name

    def __str__(self) -> str:
        return f"{self.function} ({self.source})" if self.symbol else self.function


@dataclass(frozen=True, eq=False)
class SampledRanks(Columns):
    """One row for each rank, in order."""

    rank: Ints
    covered: Ints
    error: Ints
    own: Ints
    stands_for: Ints  # how many ranks, itself included


@dataclass(frozen=True, eq=False)
class StackTimes(Columns):
    rank: Ints
    stack: Ints
    state: Ints  # StackState's flags
    step: Ints  # of `Stacks.step`, from the end of MPI_Init
    time: Ints  # times its rank's weight, so that sums give the means of the whole job


@dataclass(frozen=True, eq=False)
class LastStacks(Columns):
    """Of ranks that had not finished."""

    rank: Ints
    stack: Ints
    state: Ints
    threads: Ints
    age: Ints


@dataclass(frozen=True, eq=False)
class Stacks:
    frames: Sequence[Frame]
    # For each stack: the one without its innermost frame, and that frame. They go by depth.
    callers: Ints
    frame: Ints
    depths: Sequence[int]  # the first stack of each depth, and then their number
    ranks: SampledRanks
    step: int
    times: StackTimes
    last: LastStacks
    has_running_code: bool  # False if the kernel refused, so that only Python's was seen
    stand_in: Ints | None = None  # by rank, if only some ranks' times were read

    @cached_property
    def weights(self) -> Floats:
        """By rank. Their mean over `ranks` is 1."""
        counts = self.ranks.stands_for
        return float_sums(self.ranks.rank, counts * len(counts) / max(counts.sum(), 1), 1)

    def standing_for(self, ranks: Ints | Sequence[int]) -> Ints:
        """The rank whose times each of these has."""
        own = np.asarray(ranks, np.int64)
        return own if self.stand_in is None else self.stand_in[own]

    def levels(self) -> list[slice]:
        """The stacks of each depth, from 1."""
        return [slice(*ends) for ends in pairwise(self.depths)][1:]

    def frames_of(self, stack: int) -> Iterator[Frame]:
        """Innermost first."""
        while stack != EMPTY:
            yield self.frames[self.frame[stack]]
            stack = int(self.callers[stack])
