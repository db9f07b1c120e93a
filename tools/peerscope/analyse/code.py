"""The sampled stacks, sorted into computing, MPI and being blocked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerscope.analyse.libraries import is_applications, is_local, is_of_mpi, routine_of
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Floats, Ints, Mask, compact, float_sums
from peerscope.model.memo import remembered
from peerscope.model.stacks import (
    CUT_OFF,
    EMPTY,
    UNSEEN_CALL,
    Frame,
    Stacks,
    StackState,
    StackTimes,
)

_OUTSIDE_RUN = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize")


@dataclass(frozen=True, eq=False)
class Code:
    """Arrays have an entry for each stack, and masks one for each row of `times`."""

    stacks: Stacks
    node_of_rank: Ints
    # Each rank's time in MPI. No sample falls in the kernel, so the samples only divide that.
    mpi_seconds: Floats | None = None

    @property
    def times(self) -> StackTimes:
        return self.stacks.times

    @property
    def ranks(self) -> int:
        """Those whose times were read. Sums over them, divided by this, are the job's means."""
        return max(len(self.stacks.ranks), 1)

    @property
    def ranks_in_all(self) -> int:
        """With those that they stand for."""
        return int(self.stacks.ranks.stands_for.sum())

    @cached_property
    def error_seconds(self) -> float:
        """Of any mean over the ranks, 19 times in 20."""
        ranks = self.stacks.ranks
        own = float(np.linalg.norm(ranks.error * self.stacks.weights[ranks.rank] / 1e9))
        return float(np.hypot(own, self._error_of_choice())) / self.ranks

    def _error_of_choice(self) -> float:
        """From how far the nodes that were read differ, in the function in which they do most."""
        if self.stacks.stand_in is None or not len(self.times):
            return 0.0
        ranks = self.stacks.ranks.rank
        nodes, of_rank = np.unique(self.node_of_rank[ranks], return_inverse=True)
        node = of_rank[np.searchsorted(ranks, self.times.rank)]
        functions, function = compact(self.function[self.shown][self.times.stack])
        cells = float_sums(
            node * len(functions) + function, self.seconds, len(nodes) * len(functions)
        )
        seconds, weight = (
            cells.reshape(len(nodes), -1),
            float_sums(of_rank, self.stacks.weights[ranks]),
        )
        apart = seconds - np.outer(weight, seconds.sum(axis=0) / self.ranks)
        return 2 * float(np.linalg.norm(apart, axis=0).max())

    def frame_of(self, stack: int) -> Frame:
        return self.stacks.frames[int(self.stacks.frame[stack])]

    def by_stack(self, of_frame: list[bool] | list[int]) -> Ints:
        """A value of each stack's innermost frame."""
        values: Ints = np.array(of_frame, np.int64)[self.stacks.frame]
        values[EMPTY] = 0
        return values

    def innermost(self, is_wanted: Ints | Mask) -> Ints:
        """The stack that ends at the innermost wanted frame of each, or EMPTY."""
        found = np.where(is_wanted, np.arange(len(is_wanted)), EMPTY)
        for level in self.stacks.levels():
            above = found[self.stacks.callers[level]]
            found[level] = np.where(found[level] != EMPTY, found[level], above)
        return found

    def outermost(self, is_wanted: Ints | Mask) -> Ints:
        found = np.where(is_wanted, np.arange(len(is_wanted)), EMPTY)
        for level in self.stacks.levels():
            above = found[self.stacks.callers[level]]
            found[level] = np.where(above != EMPTY, above, found[level])
        return found

    @cached_property
    def function(self) -> Ints:
        """A number for the innermost function. An MPI routine has one for all its bindings."""
        numbers: dict[tuple[str, str, str], int] = {("", "", ""): 0}
        frames = self.stacks.frames
        routines = (routine_of(one.symbol) if is_of_mpi(one) else None for one in frames)
        keys = ((r, "", "") if r else one.identity for one, r in zip(frames, routines, strict=True))
        return self.by_stack([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def entry(self) -> Ints:
        """The stack that ends at the first frame within Open MPI, or EMPTY."""
        return self.outermost(self.by_stack([is_of_mpi(one) for one in self.stacks.frames]))

    @cached_property
    def call(self) -> Ints:
        """Likewise, but for local routines."""
        routines = (routine_of(one.symbol) for one in self.stacks.frames)
        local = self.by_stack([one is not None and is_local(one) for one in routines])
        return np.where(local[self.entry], EMPTY, self.entry)

    def routine(self, stack: int) -> str:
        """Of a stack that is in MPI."""
        return routine_of(self.frame_of(self.entry[stack]).symbol) or UNSEEN_CALL

    @cached_property
    def shown(self) -> Ints:
        """Each stack without the frames below its MPI routine."""
        return np.where(self.entry != EMPTY, self.entry, np.arange(len(self.entry)))

    @cached_property
    def is_applications(self) -> Mask:
        found: Mask = self.by_stack([is_applications(one) for one in self.stacks.frames]) != 0
        return found

    @cached_property
    def has_place(self) -> Mask:
        return self.is_applications[self.place]

    @cached_property
    def place(self) -> Ints:
        """The stack that ends at the application's innermost named frame, or the next best."""
        is_named = self.by_stack([bool(one.symbol) for one in self.stacks.frames]) != 0
        named, own = (self.innermost(self.is_applications & one) for one in (is_named, True))
        own = np.where(named != EMPTY, named, own)
        return np.where(own[self.shown] != EMPTY, own[self.shown], self.shown)

    def has_state(self, state: int) -> Mask:
        found: Mask = self.times.state & int(state) != 0
        return found

    def rows_of(self, ranks: Sequence[int]) -> Mask:
        return np.isin(self.times.rank, self.stacks.standing_for(ranks))

    def seconds_by_rank(self, rows: Mask, ranks: Ints) -> Floats:
        """As they were sampled, on each of these ranks or on its stand-in."""
        weights = self.stacks.weights
        if not rows.any():
            return np.zeros(len(ranks))
        sums = float_sums(self.times.rank[rows], self.times.time[rows], len(weights)) / 1e9
        own = np.append(sums / np.where(weights > 0, weights, 1), 0)
        return own.take(self.stacks.standing_for(ranks), mode="clip")

    def rows_under(self, is_wanted: Callable[[Frame], object]) -> Mask:
        """Those whose stacks have such a frame."""
        wanted = self.by_stack([bool(is_wanted(one)) for one in self.stacks.frames])
        found: Mask = (self.innermost(wanted) != EMPTY)[self.times.stack]
        return found

    def rows_in(self, is_wanted: Callable[[str], bool]) -> Mask:
        """Those within an MPI routine of such a name."""
        routines = (routine_of(one.symbol) for one in self.stacks.frames)
        wanted = self.by_stack([one is not None and is_wanted(one) for one in routines])
        found: Mask = (wanted[self.entry] != 0)[self.times.stack]
        return found

    def rows_within(self, from_seconds: float, to_seconds: float) -> Mask:
        """Those of the steps that lie mostly in that stretch."""
        middle = (self.times.step + 0.5) * (self.stacks.step / 1e9)
        found: Mask = (middle >= from_seconds) & (middle <= to_seconds)
        return found

    @cached_property
    def is_cut_off(self) -> Mask:
        found: Mask = (
            self.innermost(self.by_stack([one.function == CUT_OFF for one in self.stacks.frames]))
            != EMPTY
        )
        return found

    @cached_property
    def in_run(self) -> Mask:
        return ~self.has_state(StackState.FINALIZING) & ~self.rows_in(_OUTSIDE_RUN.__contains__)

    @cached_property
    def seconds(self) -> Floats:
        """Of each row."""
        seconds = self.times.time / 1e9
        if self.mpi_seconds is not None:
            rows = self.in_mpi & ~self.has_state(StackState.OTHER_THREAD)
            rank = self.times.rank[rows]
            sampled = float_sums(rank, seconds[rows], len(self.mpi_seconds))
            seconds[rows] *= (self.mpi_seconds / np.maximum(sampled, 1e-12))[rank]
        return seconds

    @cached_property
    def in_mpi(self) -> Mask:
        """Between MPI_Init and MPI_Finalize. Open MPI's own threads do not count."""
        stack, is_other = self.times.stack, self.has_state(StackState.OTHER_THREAD)
        found: Mask = (self.call != EMPTY)[stack] & (self.has_place[stack] | ~is_other)
        return found & self.in_run

    @cached_property
    def computing(self) -> Mask:
        found: Mask = (self.call == EMPTY)[self.times.stack] & ~self.has_state(StackState.BLOCKED)
        return found & self.in_run

    @cached_property
    def blocked(self) -> Mask:
        """Outside MPI."""
        found: Mask = (self.call == EMPTY)[self.times.stack] & self.has_state(StackState.BLOCKED)
        return found & self.in_run

    def mean_of_ranks(self, rows: Mask, is_chosen: Mask) -> Floats:
        """For each stack, the mean over those of the job's ranks that are chosen and sampled."""
        ranks, rank = self.stacks.ranks, self.times.rank[rows]
        count = np.bincount(
            self.stacks.standing_for(np.flatnonzero(is_chosen)), minlength=len(is_chosen)
        )
        own = self.seconds[rows] / self.stacks.weights[rank]
        sums = float_sums(self.times.stack[rows], own * count[rank], len(self.stacks.frame))
        return sums / max(int(count[ranks.rank].sum()), 1)

    def mean_seconds(self, rows: Mask, key: Ints | None = None) -> Floats:
        """The mean over ranks: for each stack, or for each value of a key of the stacks."""
        stack = self.times.stack[rows]
        sums = float_sums(stack, self.seconds[rows], len(self.stacks.frame))
        return (sums if key is None else float_sums(key, sums)) / self.ranks

    def with_callees(self, seconds: Floats) -> Floats:
        """From each stack's own seconds."""
        sums = seconds.copy()
        for level in reversed(self.stacks.levels()):
            np.add.at(sums, self.stacks.callers[level], sums[level])
        return sums

    def is_outermost(self, key: Ints) -> Mask:
        """Whether no caller has the same key, as in a recursion."""
        found = np.ones(len(key), np.bool_)
        stack, above = np.arange(len(key)), self.stacks.callers
        while len(stack := stack[above != EMPTY]):
            above = above[above != EMPTY]
            is_same = key[above] == key[stack]
            found[stack[is_same]] = False
            above = np.where(is_same, EMPTY, self.stacks.callers[above])
        return found


@remembered(2)
def code_of(job: Job) -> Code | None:
    """None if no stack was sampled."""
    if job.stacks is None:
        return None
    if not job.stacks.has_running_code or (breakdown := breakdown_of(job)) is None:
        return Code(job.stacks, job.node_of_rank)
    sampled, stand_in = job.stacks.ranks, job.stacks.standing_for(breakdown.ranks)
    in_mpi = float_sums(stand_in, breakdown.of("mpi", "mpi_io"), job.ranks)
    weighted = in_mpi * len(sampled) / max(int(sampled.stands_for.sum()), 1)
    return Code(job.stacks, job.node_of_rank, weighted)
