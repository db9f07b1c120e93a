"""Where the time goes in the code: by function, library, rank and time. docs/functions.md explains.

Seconds are means over the sampled ranks, of all their threads.
"""

from dataclasses import dataclass

import numpy as np

from peerscope.analyse.code import Code
from peerscope.analyse.libraries import kind_of
from peerscope.model.arrays import Floats, Ints, Mask, compact, float_sums, run_starts
from peerscope.model.memo import remembered
from peerscope.model.stacks import CUT_OFF, EMPTY, Frame, StackState

# The stretch in which something happens leaves out this share of its time at each end.
_TAIL = 0.02


@dataclass(frozen=True)
class Spread:
    """Of some time: the rank that has most of it, and the stretch of the run that it lies in."""

    most_seconds: float
    most_rank: int
    from_seconds: float
    to_seconds: float


@dataclass(frozen=True)
class Function:
    """Its computing. `frame` is its line with the most, and `spread` is of `self_seconds`."""

    frame: Frame
    seconds: float
    self_seconds: float
    spread: Spread | None

    @property
    def name(self) -> str:
        return self.frame.function

    @property
    def module(self) -> str:
        return self.frame.module.name


@dataclass(frozen=True)
class Library:
    """The computing in its own code."""

    name: str
    path: str
    seconds: float
    build_id: str
    kind: str | None
    is_public: bool


@dataclass(frozen=True)
class Pause:
    """A line of the application, and what it waits in there."""

    frame: Frame | None
    what: str  # an MPI routine, or another function
    seconds: float
    spread: Spread
    on_file: bool = False


@dataclass(frozen=True)
class Excess:
    """What some ranks spend at a place in the application, and what the others do."""

    frame: Frame
    seconds: float
    others_seconds: float


def spreads(code: Code, rows: Mask, key: Ints) -> dict[int, Spread]:
    """For each value of a key of the stacks that these rows have."""
    times = code.times.take(rows)
    if not len(times):
        return {}
    keys, seconds = key[times.stack], code.seconds[rows]
    own = seconds / code.stacks.weights[times.rank]
    present, which = compact(keys)
    width, steps = len(code.stacks.weights), int(times.step.max()) + 1
    cells, cell = compact(which * width + times.rank)
    by_rank, starts = float_sums(cell, own), run_starts(cells // width)
    most = np.maximum.reduceat(by_rank, starts)
    is_most = np.flatnonzero(by_rank == np.repeat(most, np.diff(starts, append=len(cells))))
    rank = cells[is_most[np.searchsorted(is_most, starts)]] % width
    by_step = float_sums(which * steps + times.step, seconds, len(present) * steps)
    so_far = by_step.reshape(-1, steps).cumsum(axis=1)
    first = (so_far <= _TAIL * so_far[:, -1:]).sum(axis=1)
    last = (so_far < (1 - _TAIL) * so_far[:, -1:]).sum(axis=1)
    step, end = code.stacks.step / 1e9, float(code.stacks.ranks.covered.max()) / 1e9
    columns = (most, rank, np.minimum(first * step, end), np.minimum((last + 1) * step, end))
    rows_of_key = zip(*(column.tolist() for column in columns), strict=True)
    return {one: Spread(*row) for one, row in zip(present.tolist(), rows_of_key, strict=True)}


def heaviest_frames(code: Code, *seconds: Floats) -> Ints:
    """For each function, its frame with the most of the first seconds, or else of the next."""
    count = len(code.stacks.frames)
    function = np.zeros(count, np.int64)
    function[code.stacks.frame[1:]] = code.function[1:]
    sums = [float_sums(code.stacks.frame[1:], one[1:], count) for one in reversed(seconds)]
    order = np.lexsort([*sums, function])
    frames = np.zeros(code.function.max() + 1, np.int64)
    frames[function[order]] = order
    return frames


@remembered(2)
def functions(code: Code) -> list[Function]:
    """Most time of their own first."""
    own = float_sums(code.shown, code.mean_seconds(code.computing), len(code.shown))
    whole = code.with_callees(own)
    outermost = code.is_outermost(code.function)
    self_seconds, seconds = (float_sums(code.function, one) for one in (own, whole * outermost))
    order = np.lexsort([-seconds, -self_seconds]).tolist()
    frames = heaviest_frames(code, own, whole)
    spread = spreads(code, code.computing, code.function[code.shown])
    found = (
        Function(
            code.stacks.frames[frames[n]], float(seconds[n]), float(self_seconds[n]), spread.get(n)
        )
        for n in order
        if n != EMPTY and seconds[n] > 0
    )
    return [one for one in found if one.name != CUT_OFF]


def libraries(code: Code) -> list[Library]:
    """Most time first. Python's functions count for the interpreter."""
    frames = code.stacks.frames
    seconds: dict[str, float] = {}
    by_frame = code.mean_seconds(code.computing, code.stacks.frame)
    for frame, own in zip(frames, by_frame.tolist(), strict=False):
        if own > 0 and frame.module.path:
            seconds[frame.module.path] = seconds.get(frame.module.path, 0) + own
    modules = {frame.module.path: frame.module for frame in frames}
    return [
        Library(one.name, path, own, one.build_id, kind_of(one.name), one.is_public)
        for path, own in sorted(seconds.items(), key=lambda item: -item[1])
        for one in [modules[path]]
    ]


def mpi_waits(code: Code) -> list[Pause]:
    """Most time first."""
    return _pauses(code, code.in_mpi, code.shown)


def blocked(code: Code) -> list[Pause]:
    """Of the threads that started MPI, and outside it: idle workers are blocked all the time."""
    rows = code.blocked & ~code.has_state(StackState.OTHER_THREAD)
    is_called = code.place[code.stacks.callers] == code.stacks.callers
    called = code.innermost(is_called & (code.stacks.callers != EMPTY))
    called = np.where(called > code.place, called, np.arange(len(called)))
    on_file = code.has_state(StackState.ON_FILE)
    found = [*_pauses(code, rows & on_file, called, True), *_pauses(code, rows & ~on_file, called)]
    return sorted(found, key=lambda one: -one.seconds)


def _pauses(code: Code, rows: Mask, called: Ints, on_file: bool = False) -> list[Pause]:
    frame = np.where(code.place != called, code.stacks.frame[code.place] + 1, 0)
    _, first, key = np.unique(frame << 32 | code.function[called], True, True)
    seconds = code.mean_seconds(rows, key)
    found = [
        Pause(
            code.stacks.frames[frame[stack] - 1] if frame[stack] else None,
            code.routine(stack) if code.call[stack] else code.frame_of(called[stack]).function,
            float(seconds[one]),
            spread,
            on_file,
        )
        for one, spread in spreads(code, rows, key).items()
        for stack in [first[one]]
    ]
    return sorted(found, key=lambda one: -one.seconds)


def excess(code: Code, rows: Mask, ranks: Ints) -> list[Excess]:
    """By the application's functions, the largest difference first. There must be other ranks."""
    is_theirs = np.zeros(len(code.node_of_rank), np.bool_)
    is_theirs[ranks] = True
    own, others = (
        float_sums(code.place, code.mean_of_ranks(rows, chosen), len(code.place))
        for chosen in (is_theirs, ~is_theirs)
    )
    frames = heaviest_frames(code, own - others)
    own, others = (float_sums(code.function, one) for one in (own, others))
    return [
        Excess(code.stacks.frames[frames[one]], float(own[one]), float(others[one]))
        for one in np.argsort(others - own, kind="stable").tolist()
        if own[one] > others[one]
    ]


def over_time(code: Code, chosen: list[Function]) -> Floats:
    """A row of seconds for each function, and one for all others; a column for each step."""
    rows = {one.frame.identity: row for row, one in enumerate(chosen)}
    row = code.by_stack([rows.get(one.identity, len(chosen)) for one in code.stacks.frames])
    times = code.times.take(code.computing)
    steps = max(-(-int(code.stacks.ranks.covered.max()) // code.stacks.step), 1)
    cells = row[code.shown][times.stack] * steps + np.minimum(times.step, steps - 1)
    sums = float_sums(cells, times.time / 1e9, (len(chosen) + 1) * steps)
    return sums.reshape(-1, steps) / code.ranks
