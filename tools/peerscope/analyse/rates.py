"""What a running job did between two readings of its run folder."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from peerscope.analyse.over_time import growth
from peerscope.model import SENT_KINDS, Job, Kind, Pairs


@dataclass(frozen=True)
class Rates:
    seconds: NDArray[np.float64]  # between each rank's two snapshots; 0 if it has no new one
    sent: Mapping[Kind, Pairs]
    mpi_share: Mapping[int, float]  # of the ranks that measure it

    def per_second(self, pairs: Pairs) -> NDArray[np.float64]:
        """Bytes and messages of each pair, as two rows."""
        # A rank also counts what it fetches, from a source that may have no new snapshot.
        own = self.seconds[pairs.source]
        seconds = np.where(own > 0, own, self.seconds[pairs.destination])
        counts = np.array([pairs.bytes, pairs.messages], np.float64)
        rates: NDArray[np.float64] = counts / np.where(seconds > 0, seconds, np.inf)
        return rates


def ages(job: Job) -> NDArray[np.float64]:
    """How long each rank had run at its last snapshot."""
    seconds = np.where(job.completed, job.launch.seconds or 0.0, 0.0)
    seconds[list(job.unfinished)] = [seen.seconds for seen in job.unfinished.values()]
    return seconds


def rates_between(before: Job | None, now: Job) -> Rates:
    """Without `before`, since the start."""
    seconds = ages(now)
    sent = {kind: now.traffic(kind).pairs for kind in SENT_KINDS}
    if before is not None:
        seconds = (seconds - ages(before)).clip(0)
        sent = {kind: growth(before.traffic(kind).pairs, pairs) for kind, pairs in sent.items()}
    shares = {}
    for rank, seen in now.unfinished.items():
        earlier = before.unfinished.get(rank) if before else None
        if seen.mpi_seconds is not None and seconds[rank] > 0:
            spent = seen.mpi_seconds - ((earlier.mpi_seconds or 0) if earlier else 0)
            shares[rank] = min(max(spent / seconds[rank], 0.0), 1.0)
    return Rates(seconds, sent, shares)
