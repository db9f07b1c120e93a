"""How far the jobs of a run got. It needs no NumPy, and leaves judging snapshots to the reader."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from peerscope.snapshots import Snapshot, State, each_snapshot


@dataclass(frozen=True)
class Outcome:
    ranks: int  # 0 if the job left no snapshot
    seen: int  # those with any snapshot
    finished: int  # those that reached MPI_Finalize
    lacks_traffic: bool = False  # the profiler ran in an MPI job, and the components did not
    profiled: int = 0  # those of which the profiler has left something


def outcome_of(job: Path) -> Outcome:
    ranks, uses_mpi = 0, False
    counted, finished, timed, finalized = (set[int]() for _ in range(4))
    for one in _snapshots(job):
        ranks = one.ranks
        (timed if one.state == State.PROFILER else counted).add(one.rank)
        if one.state == State.FINAL:
            finished.add(one.rank)
        if one.fact("finalized"):
            finalized.add(one.rank)
        uses_mpi |= not one.fact("without_mpi")
    if counted:
        return Outcome(ranks, len(counted), len(finished), profiled=len(timed))
    # A program without MPI has no MPI_Finalize to reach.
    return Outcome(ranks, len(timed), len(finalized if uses_mpi else timed), uses_mpi, len(timed))


def order_of(job: Path) -> tuple[str, int, Path] | None:
    """Jobs are numbered by their start, but programs without MPI last."""
    starts = ((one.fact("without_mpi") or "", one.started, job) for one in _snapshots(job))
    return min(starts, default=None)


def _snapshots(job: Path) -> Iterator[Snapshot]:
    for node in job.glob("*.snap"):
        with contextlib.suppress(OSError), open(node, "rb") as file:
            yield from (one for one in each_snapshot(node, file) if one.state != State.STACKS)
