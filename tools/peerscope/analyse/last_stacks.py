"""The stacks in which an unfinished job's ranks were last seen, merged into groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.model import Job
from peerscope.model.arrays import Ints, run_starts
from peerscope.model.memo import remembered
from peerscope.model.stacks import CUT_OFF, EMPTY, Frame, StackState


@dataclass(frozen=True)
class Group:
    """Ranks that have a thread with these frames."""

    ranks: Sequence[int]
    frames: Sequence[Frame]  # innermost first, from the MPI routine if it is in one
    place: Frame  # the application's innermost
    routine: str | None
    is_whole: bool  # the frames reach `main` or the thread's start
    is_blocked: bool  # and not in MPI
    is_first_thread: bool  # the one that started MPI
    age_seconds: float  # of the oldest sighting


@remembered(1)
def groups_of(job: Job) -> list[Group]:
    """The first threads first, and of those the smallest groups: the odd ones are the cause."""
    if (code := code_of(job)) is None:
        return []
    last = code.stacks.last
    last = last.take(np.isin(last.rank, job.unfinished.seen.rank) & (last.stack != EMPTY))
    is_other = last.state & int(StackState.OTHER_THREAD) != 0
    # A thread without a frame of the application is Open MPI's own, or an idle worker.
    keeps = ~is_other | code.has_place[last.stack]
    last, is_other = last.take(keeps), is_other[keeps]

    stack, in_mpi = code.shown[last.stack], code.call[last.stack] != EMPTY
    is_blocked = (last.state & int(StackState.BLOCKED) != 0) & ~in_mpi
    # A running thread is caught at any line of its function, and in whatever that has called.
    runs = ~in_mpi & ~is_blocked
    place = code.place[stack]
    outer = np.where(runs, code.stacks.callers[place], stack)
    keys = (is_other, is_blocked, np.where(runs, code.function[place], 0), outer)
    order = np.lexsort(keys)
    found = []
    for rows in (
        np.split(order, run_starts(*(key[order] for key in keys))[1:]) if len(order) else ()
    ):
        usual = Counter(stack[rows].tolist()).most_common(1)[0][0]
        frames = list(code.stacks.frames_of(usual))
        routine = code.routine(usual) if in_mpi[rows[0]] else None
        if routine:
            frames[0] = replace(frames[0], symbol=routine if frames[0].symbol else "")
        is_whole = frames[-1].function != CUT_OFF
        found.append(
            Group(
                np.unique(last.rank[rows]).tolist(),
                frames if is_whole or len(frames) == 1 else frames[:-1],
                code.frame_of(int(code.place[usual])),
                routine,
                is_whole,
                bool(is_blocked[rows[0]]),
                not is_other[rows[0]],
                float(last.age[rows].max()) / 1e9,
            )
        )
    return sorted(
        found, key=lambda g: (not g.is_first_thread, len(g.ranks), bool(g.routine), g.ranks[0])
    )


def group_of(job: Job, rank: int) -> Group | None:
    """That of the thread which started MPI."""
    return groups_of(job)[at] if (at := first_groups(job)[rank]) >= 0 else None


@remembered(1)
def first_groups(job: Job) -> Ints:
    """By rank: the position in `groups_of` of the thread which started MPI, or -1."""
    found = np.full(job.ranks, -1, np.int32)
    for at, one in reversed(list(enumerate(groups_of(job)))):
        if one.is_first_thread:
            found[one.ranks] = at
    return found
