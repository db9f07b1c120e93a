"""Who waits for whom."""

from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import distinct
from peerscope.model.critical_path import CriticalPath


@dataclass(frozen=True)
class Wait:
    """For how long `rank` waited for the rank `on`, in all its calls of one routine."""

    rank: int
    on: int
    routine: str
    seconds: float


@dataclass(frozen=True)
class WaitedFor:
    """All the waits for one rank. It may itself have been waiting for another."""

    rank: int
    waiters: int  # how many ranks waited for it
    seconds: float  # summed over them
    own_seconds: float  # its own waits for others


def by_routine(path: CriticalPath) -> list[Wait]:
    """Summed over call sites, largest first."""
    waits = path.waits
    keys, which = distinct(waits.rank, waits.on, waits.routine)
    seconds = (np.bincount(which, waits.time) / 1e9).tolist()
    found = (
        Wait(rank, on, path.names[routine], time)
        for (rank, on, routine), time in zip(keys, seconds, strict=True)
    )
    return sorted(found, key=lambda wait: -wait.seconds)


def waited_for(path: CriticalPath) -> list[WaitedFor]:
    """Largest first."""
    waits = path.waits.take(path.waits.time > 0)
    ranks, which = np.unique(waits.on, return_inverse=True)
    seconds = np.bincount(which, waits.time) / 1e9
    waiters = np.bincount(np.unique(which.astype(np.int64) << 32 | waits.rank) >> 32)
    own = np.bincount(waits.rank, waits.time, int(ranks.max(initial=0)) + 1)[ranks] / 1e9
    found = map(WaitedFor, *(one.tolist() for one in (ranks, waiters, seconds, own)))
    return sorted(found, key=lambda one: -one.seconds)
