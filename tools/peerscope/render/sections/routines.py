"""Time by MPI routine."""

from collections.abc import Iterator

from peerscope.analyse import times
from peerscope.model import Job
from peerscope.model.rank_times import rank_times
from peerscope.render.blocks import Block, Note, Section, Table
from peerscope.render.time_cells import (
    OVER_RANKS_COLUMNS,
    calls_json,
    longest_cell,
    over_ranks_cells,
    share_cell,
    text_rows,
    time_cell,
    volume_cells,
)
from peerscope.spec.routines import routine_named


def _blocks(job: Job) -> Iterator[Block]:
    if job.profile is None or not (routines := times.routines(job.profile)):
        return
    in_mpi = sum(one.seconds for one in routines)
    elapsed = float(rank_times(job.profile).elapsed.sum())
    yield Table(
        ["routine", "time", "of MPI", "of run", "calls", "bytes", "shortest", "mean", "longest"],
        [
            [
                one.routine,
                time_cell(one.seconds),
                share_cell(one.seconds, in_mpi),
                share_cell(one.seconds, elapsed, bar=False),
                *volume_cells(one),
                *map(time_cell, (one.shortest, one.seconds / max(one.calls, 1))),
                longest_cell(one),
            ]
            for one in routines
        ],
        text_rows(job.profile, 8),
    )
    meant = {one.routine: routine_named(one.routine) for one in routines}
    if posted := [
        name for name, one in meant.items() if one.family == "receive" and one.form != "blocking"
    ]:
        yield Note(f"The bytes of {' and '.join(posted)} are buffer sizes; less may have arrived.")


def _over_ranks_blocks(job: Job) -> Iterator[Block]:
    if job.profile is None or len(rank_times(job.profile).ranks) == 1:
        return
    if routines := times.routines(job.profile):
        rows = [[one.routine, *over_ranks_cells(one.over_ranks)] for one in routines]
        yield Table(["routine", *OVER_RANKS_COLUMNS], rows, text_rows=4)


def _json(job: Job) -> dict[str, object]:
    if job.profile is None:
        return {}
    routines = times.routines(job.profile)
    in_mpi = sum(one.seconds for one in routines) or 1
    elapsed = float(rank_times(job.profile).elapsed.sum()) or 1
    return {
        "routines": [
            {
                "name": one.routine,
                **calls_json(one),
                "percent_of_mpi": 100 * one.seconds / in_mpi,
                "percent_of_elapsed": 100 * one.seconds / elapsed,
            }
            for one in routines
        ]
    }


SECTION = Section("Time by routine", _blocks, _json)
SPREAD = Section("Spread over ranks", _over_ranks_blocks)
