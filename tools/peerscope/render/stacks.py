"""Frames and the last stacks of unfinished ranks, as text and JSON."""

from collections.abc import Iterator, Sequence

import numpy as np

from peerscope.analyse.last_stacks import Group, first_groups, group_of, groups_of
from peerscope.model import Job
from peerscope.model.stacks import CUT_OFF, Frame
from peerscope.render.blocks import Block, Cell, Note, Number, RowsOnDemand, Table, Widget, known
from peerscope.wording import counted, duration, rank_list

_ODD_GROUPS, _LARGE_GROUPS = 6, 2
_INNER_FRAMES, _OUTER_FRAMES = 10, 3
# A stack that is older than this may no longer hold.
_OLD_SECONDS = 2.0


def source_json(frame: Frame) -> dict[str, object]:
    return known(file=frame.file or None, line=frame.line or None)


def frame_json(frame: Frame) -> dict[str, object]:
    return {"function": frame.function, "module": frame.module.name, **source_json(frame)}


def groups_json(job: Job) -> list[dict[str, object]]:
    return [
        {
            "ranks": list(one.ranks),
            "frames": list(map(frame_json, one.frames)),
            "state": _state(one),
            "thread": "first" if one.is_first_thread else "other",
            "whole": one.is_whole,
            "age_seconds": one.age_seconds,
        }
        for one in groups_of(job)
    ]


def _state(group: Group) -> str:
    return "mpi" if group.routine else "blocked" if group.is_blocked else "running"


def doing(group: Group) -> str:
    """Such as `in MPI_Recv from solve (app.c:12)`."""
    if group.routine:
        return f"in {group.routine}" + (f" from {group.place}" if len(group.frames) > 1 else "")
    return f"{_state(group)} in {group.place}"


def address_of(job: Job, rank: int) -> str:
    """Such as `cn012, process 4711`."""
    seen = job.unfinished.get(rank)
    node = job.node_labels[job.node_of_rank[rank]] if job.nodes else None
    process = f"process {seen.process}" if seen and seen.process else None
    return ", ".join(filter(None, (node, process)))


def merged_stacks(job: Job, in_full: bool) -> Iterator[Block]:
    groups = groups_of(job)
    shown = set(range(len(groups) if in_full else _ODD_GROUPS))
    shown |= set(sorted(range(len(groups)), key=lambda n: -len(groups[n].ranks))[:_LARGE_GROUPS])
    lines = [
        line for n, one in enumerate(groups) if n in shown for line in _lines(job, one, in_full)
    ]
    if lines:
        yield Widget("lines.html", {"lines": lines}, lines)
    if rest := [one for n, one in enumerate(groups) if n not in shown]:
        yield Note(
            f"... and {counted(len(rest), 'more group')}; `peerscope postmortem --full` has all."
        )
    unfinished = job.unfinished.seen.rank
    if groups and len(unseen := unfinished[first_groups(job)[unfinished] < 0]):
        yield Note(f"No stack was found for {rank_list(unseen)}.")


def _lines(job: Job, group: Group, in_full: bool) -> Iterator[str]:
    who = rank_list(group.ranks)
    who = who.capitalize() if group.is_first_thread else f"Another thread of {who}"
    count = len(group.ranks)
    detail = address_of(job, group.ranks[0]) if count == 1 else counted(count, "rank")
    state = "in MPI" if group.routine else _state(group)
    age = f", up to {duration(group.age_seconds)} before" * (group.age_seconds >= _OLD_SECONDS)
    yield f"{who} ({detail}), {state}{age}:"
    texts = [
        one.function if group.routine and not n else str(one) for n, one in enumerate(group.frames)
    ]
    if (hidden := len(texts) - _INNER_FRAMES - _OUTER_FRAMES) > 1 and not in_full:
        texts[_INNER_FRAMES:-_OUTER_FRAMES] = [f"... {hidden:,} more"]
    yield from (f"    {text}" for text in [*texts, *[CUT_OFF] * (not group.is_whole)])


def group_table(groups: Sequence[Group], text_rows: int) -> Table:
    """A line for each group of first threads."""
    rows = [
        [rank_list(g.ranks).partition(" ")[2], _state(g), str(g.place)]
        for g in groups
        if g.is_first_thread
    ]
    return Table(["ranks", "state", "in the application's"], rows, text_rows)


def rank_table(job: Job, text_rows: int) -> Table:
    """A row for every rank. The odd ones come first."""
    place = np.full(job.ranks, len(groups_of(job)))
    place[job.unfinished.seen.rank] = first_groups(job)[job.unfinished.seen.rank]
    order = np.argsort(place, kind="stable")

    def cells(at: int) -> list[Cell]:
        rank = int(order[at])
        seen = job.unfinished.get(rank)
        if group := group_of(job, rank):
            state = doing(group)
        elif seen is None:
            state = "finished" if job.completed[rank] else "left no record"
        elif seen.call is not None and seen.call.inside:
            state = f"in {seen.call.routine}"
        else:
            state = "outside MPI" if seen.mpi_seconds is not None else "not known"
        node = job.node_labels[job.node_of_rank[rank]] if job.nodes else ""
        process = str(seen.process) if seen and seen.process else ""
        return [Number(str(rank)), node, Number(process), state]

    return Table(
        ["rank", "node", "process", "last seen"],
        RowsOnDemand(job.ranks, cells),
        text_rows,
        wide=True,
    )
