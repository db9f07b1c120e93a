"""Time by phase, and the application's comments."""

from collections.abc import Iterator

from peerscope.analyse import times
from peerscope.model import Job
from peerscope.model.profile import STOPPED
from peerscope.model.rank_times import rank_times
from peerscope.render.blocks import Block, Cell, Number, OnTimeline, Section, Table
from peerscope.render.time_cells import calls_json, share_cell, text_rows, time_cell, times_json


def entries(job: Job) -> dict[str, dict[str, object]]:
    """The entries of `phases` in the JSON by their names, with all but their traffic."""
    phases = times.phases(job.profile) if job.profile else ()
    return {one.name: _entry(one) for one in phases if one.name}


def _entry(phase: times.PhaseTimes) -> dict[str, object]:
    entry: dict[str, object] = {"name": phase.name}
    if phase.name == STOPPED:
        return entry | {"elapsed_seconds": phase.with_nested}
    routines = [{"name": one.routine} | calls_json(one) for one in phase.routines]
    return (
        entry
        | times_json(phase.own)
        | {"with_nested_seconds": phase.with_nested, "routines": routines}
    )


def _blocks(job: Job) -> Iterator[Block]:
    if job.profile is None:
        return
    phases = [one for one in times.phases(job.profile) if one.name != STOPPED]
    if not any(one.name for one in phases):
        return
    whole = float(rank_times(job.profile).elapsed.mean())
    rows: list[list[Cell]] = [
        [
            one.name or "(outside phases)",
            time_cell(one.with_nested),
            time_cell(float(one.own.elapsed.mean())),
            share_cell(float(one.own.elapsed.mean()), whole),
            share_cell(one.own.mpi_share, 1, bar=False),
            one.routines[0].routine if one.routines else "",
        ]
        for one in sorted(phases, key=lambda one: -one.with_nested)
    ]
    columns = ["phase", "with nested", "own", "of run", "in MPI", "most time in"]
    yield Table(columns, rows, text_rows(job.profile, 8))


def _comment_blocks(job: Job) -> Iterator[Block]:
    if job.profile and job.profile.comments:
        rows: list[list[Cell]] = [
            [
                time_cell(one.elapsed / 1e9, OnTimeline(one.rank, one.text, one.elapsed)),
                Number(str(one.rank)),
                one.phase,
                one.text,
            ]
            for one in sorted(job.profile.comments, key=lambda one: one.elapsed)
        ]
        yield Table(["at", "rank", "phase", "comment"], rows, text_rows(job.profile, 5))


def _comment_json(job: Job) -> dict[str, object]:
    comments = [
        {"rank": one.rank, "elapsed_seconds": one.elapsed / 1e9, "text": one.text}
        | ({"phase": one.phase} if one.phase else {})
        for one in (job.profile.comments if job.profile else ())
    ]
    return {"comments": comments} if comments else {}


SECTION = Section("Mean time by phase", _blocks)
COMMENTS = Section("Comments", _comment_blocks, _comment_json)
