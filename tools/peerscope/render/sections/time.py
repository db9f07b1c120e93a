"""Elapsed, MPI and compute time, and their spread over ranks."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.times import OverRanks, RankTimes, rank_times
from peerscope.model import Job
from peerscope.model.arrays import rows_of
from peerscope.render.blocks import Block, Cell, Number, Section, Table
from peerscope.render.time_cells import (
    OVER_RANKS_COLUMNS,
    over_ranks_cells,
    share_cell,
    time_cell,
    times_json,
)

_LISTED_RANKS = 1024


def _summaries(times: RankTimes) -> dict[str, OverRanks]:
    return {name: OverRanks.of(seconds, times.ranks) for name, seconds in times.parts().items()}


def _blocks(job: Job) -> Iterator[Block]:
    if job.profile is None:
        return
    times = rank_times(job.profile)
    summaries, several = _summaries(times), len(times.ranks) > 1
    rows: list[list[Cell]] = [
        [
            name,
            share_cell(over_ranks.mean_seconds, summaries["elapsed"].mean_seconds),
            *(over_ranks_cells(over_ranks) if several else [time_cell(over_ranks.mean_seconds)]),
        ]
        for name, over_ranks in summaries.items()
    ]
    yield Table(["", "share", *(OVER_RANKS_COLUMNS if several else ["time"])], rows)


def _rank_blocks(job: Job) -> Iterator[Block]:
    if job.profile is None or job.profile.only_rank is not None:
        return
    times = rank_times(job.profile)
    compute = times.compute
    rows: list[list[Cell]] = [
        [
            Number(str(times.ranks[row])),
            *(time_cell(seconds[row]) for seconds in (times.elapsed, compute, times.mpi)),
            share_cell(times.mpi[row], times.elapsed[row]),
        ]
        for row in np.argsort(-times.mpi, kind="stable")[:_LISTED_RANKS]
    ]
    yield Table(["rank", "elapsed", "compute", "MPI", "MPI share"], rows)


def _json(job: Job) -> dict[str, object]:
    if job.profile is None:
        return {}
    times = rank_times(job.profile)
    keys = ("rank", "elapsed_seconds", "mpi_seconds", "compute_seconds")
    columns = (times.ranks, times.elapsed, times.mpi, times.compute)
    details = {
        "over_ranks": {name.lower(): vars(one) for name, one in _summaries(times).items()},
        "ranks": [dict(zip(keys, row, strict=True)) for row in rows_of(*columns)],
    }
    return {"time": times_json(times) | details}


SECTION = Section("Time", _blocks, _json)
BY_RANK = Section("Time by rank", _rank_blocks, in_text=False)
