"""The job's seconds that no cause has been charged with yet.

A job lasts as long as its busiest rank works, plus the time in which even that rank is in MPI. Each
rule takes what it explains out of one of the two, so a second is charged once.
"""

from dataclasses import dataclass

import numpy as np

from peerscope.model import Job
from peerscope.model.arrays import Floats
from peerscope.model.breakdown import Breakdown

# Less than this share of a job is not worth a change, and less than these seconds are noise.
NOTABLE_SHARE = 0.1
NOTABLE_SECONDS = 0.1


@dataclass
class Budget:
    breakdown: Breakdown
    seconds: float  # the job's length
    work: Floats  # of each rank: useful time, and MPI-IO
    file_calls: Floats  # the MPI-IO in that
    queueing: float  # what waiting for a processor adds to the busiest rank's work
    transfer: float  # the rest of the job, without peerscope's own cost
    queued: Floats  # each rank's waiting for a processor that has no cause yet
    has_fast_links: bool = False  # a slow transport has been charged

    @classmethod
    def of(cls, job: Job, breakdown: Breakdown) -> "Budget":
        file_calls, outside = breakdown.of("mpi_io"), breakdown.times.compute
        # A rank that was left waiting for a dead one says nothing of how the job ran before.
        last_waits = [
            seen.call.seconds if seen and seen.call and seen.call.inside else 0.0
            for seen in map(job.unfinished.get, breakdown.ranks.tolist())
        ]
        in_finalize = [_is_finalizing(job, rank) for rank in breakdown.ranks.tolist()]
        ran = breakdown.elapsed - np.where(in_finalize, 0, np.minimum(last_waits, breakdown.in_mpi))
        seconds = float(ran.max())
        work = breakdown.useful + file_calls
        busiest = float((outside + file_calls).max())
        transfer = max(
            seconds - busiest - float((breakdown.own - breakdown.own_outside).max()), 0.0
        )
        queueing = busiest - float((work + breakdown.of("stopped") - breakdown.job_stopped).max())
        work -= breakdown.own_outside
        return cls(
            breakdown,
            seconds,
            work,
            file_calls,
            queueing,
            transfer,
            breakdown.of("processor_wait"),
        )

    @property
    def is_crowded(self) -> bool:
        """Whether ranks waited for processors so much that the times in MPI say little."""
        return bool((self.breakdown.of("processor_wait") >= NOTABLE_SHARE * self.seconds).any())

    def is_notable(self, seconds: float, share: float = NOTABLE_SHARE) -> bool:
        return seconds >= max(NOTABLE_SECONDS, share * self.seconds)

    def saving(self, part: Floats) -> float:
        """How much shorter the job would be if each rank's work were less by its `part`."""
        return float(self.work.max() - np.maximum(self.work - part, 0).max())

    def take_work(self, part: Floats) -> None:
        self.work = np.maximum(self.work - part, 0)

    def take_modelled_work(self, part: Floats) -> None:
        """Too high a guess must not make the other ranks look overworked."""
        innocent = part < part.max() / 2
        usual = self.work[innocent].mean() if innocent.any() else 0.0
        self.take_work(np.minimum(part, np.maximum(self.work - usual, 0)))

    def take_transfer(self, seconds: float) -> float:
        taken = min(max(seconds, 0.0), self.transfer)
        self.transfer -= taken
        return taken


def _is_finalizing(job: Job, rank: int) -> bool:
    seen = job.unfinished.get(rank)
    return bool(seen and seen.call and seen.call.routine == "MPI_Finalize")
