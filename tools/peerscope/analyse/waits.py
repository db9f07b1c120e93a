"""Who waits for whom."""

from dataclasses import dataclass

import numpy as np

from peerscope.model.arrays import distinct
from peerscope.model.critical_path import CriticalPath


@dataclass(frozen=True)
class Wait:
    rank: int
    on: int
    routine: str
    seconds: float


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
