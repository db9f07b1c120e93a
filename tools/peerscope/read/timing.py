"""The components' times and figures of the machine."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import MAX_COUNT, Columns, Floats, Ints, T
from peerscope.model.samples import Lives, LongWaits, Processes, Samples, Stops, Uses
from peerscope.model.timing import HIDDEN, Course, Spent, TimeKind, Timing, Usage
from peerscope.read import stand_ins
from peerscope.read.index import LAST_USES, Snapshots
from peerscope.read.rows import Rows
from peerscope.wording import rank_list

# Ten years. With this, no sum of a rank's times can wrap round.
_LONGEST = 10 * 365 * 86400 * 10**9
# No wait with less than this share of its rank's run says anything of it.
_LONG_WAIT = 0.02
_BLOCK_ROWS = 4096


def read_timing(
    totals: Snapshots, node_of_rank: Ints
) -> tuple[Timing | None, Ints | None, list[str]]:
    """From each rank's latest totals, in order. Also each rank's stand-in, and the caveats."""
    if not len(timed := totals.take(totals.has("usage"))):
        return None, stand_ins.choose(node_of_rank, timed.rank, iter(())), []
    are_sampled = (timed.has("life") & timed.has("uses")).all()
    sampled = timed if are_sampled else timed.take(slice(0))
    spent, routines = _spent(timed)
    usage = _table(Usage, timed, "usage", once=True)
    lives = _table(Lives, sampled, "life", once=True)
    last, stops = _table(Uses, sampled, LAST_USES), _table(Stops, sampled, "stops")
    processes = _table(Processes, sampled, "process", once=True)
    waits = _table(LongWaits, sampled, "long_waits")
    stand_in = stand_ins.choose(node_of_rank, usage.rank, _traits(usage, last, spent))
    if stand_in is not None:
        timed, sampled = (one.take(stand_in[one.rank] == one.rank) for one in (timed, sampled))
    course, uses = _table(Course, timed, "course"), _table(Uses, sampled, "uses")
    # A crashing application may have overwritten the memory that the collector read.
    found = [
        spent.rank[spent.kind >= len(TimeKind)],
        usage.rank[(usage.elapsed <= 0) | (usage.elapsed > _LONGEST)],
        lives.rank[(lives.shut_down < 0) | (lives.error < 0)],
        *(_outside(table, HIDDEN, None) for table in (usage, course)),
        _outside(lives, HIDDEN, _LONGEST),
        *(_outside(table, 0, _LONGEST) for table in (spent, last, uses, stops, waits)),
        _outside(processes, HIDDEN, _LONGEST),
    ]
    damaged = np.unique(np.concatenate(found))

    def sound(table: T) -> T:
        return table.take(~np.isin(table.columns()[0], damaged)) if len(damaged) else table

    # The kernel keeps its high-water mark only roughly, so a look may have found more.
    row = np.searchsorted(usage.rank, course.rank)
    seen = np.where(usage.peak_resident[row] == HIDDEN, HIDDEN, course.resident)
    usage = replace(usage, peak_resident=usage.peak_resident.copy())
    np.maximum.at(usage.peak_resident, row, seen)
    if len(waits):
        running = np.zeros(len(node_of_rank))
        running[last.rank] = last.elapsed - last.stopped
        waits = waits.take(waits.duration >= _LONG_WAIT * running[waits.rank])
    samples = Samples(
        sound(lives), sound(last), sound(uses), sound(stops), sound(waits), sound(processes)
    )
    usage = sound(usage)
    detail = _in_detail(usage, stand_in)
    timing = Timing(
        sound(spent), usage, sound(course), routines, samples if are_sampled else None, *detail
    )
    caveats = []
    if len(damaged):
        caveats.append(f"The times of {rank_list(damaged)} were overwritten, and are left out.")
    if len(threaded := timing.threaded_ranks):
        caveats.append(
            f"Several threads of {rank_list(threaded)} spent time in MPI. The times are those of "
            "the thread that started MPI, so the balance of work was not judged."
        )
    return (timing if len(timing.in_detail) else None), stand_in, caveats


def _spent(timed: Snapshots) -> tuple[Spent, list[str]]:
    rows = Rows(timed, "time")
    timed.index.forget("time")
    routine, routines = rows.texts("routine")
    thread, kind = (rows[one].clip(0, 2**15 - 1).astype(np.int16) for one in ("thread", "kind"))
    spent = Spent(rows.ranks(), thread, kind, routine, *rows.ints("exact", "estimated"))
    return spent, routines


def _traits(usage: Usage, totals: Uses, spent: Spent) -> Iterator[Floats]:
    """What ranks must share if one is to stand in for another."""
    longest = max(int(usage.elapsed.max()), 1)
    if len(totals):
        uses = (totals.computing, totals.mpi, totals.files + totals.read_write + totals.mpi_io)
        rest = (totals.kernel, totals.asleep, totals.stopped, totals.queued + totals.queued_in_mpi)
        yield from (one / longest for one in (*uses, *rest))
    else:
        in_mpi = np.bincount(spent.rank, spent.exact + spent.estimated, usage.rank.max() + 1)
        yield in_mpi[usage.rank] / longest
    yield usage.processor / max(int(usage.processor.max()), 1)
    yield usage.peak_resident / max(int(usage.peak_resident.max()), 1) / 4


def _in_detail(usage: Usage, stand_in: Ints | None) -> tuple[Usage, Ints]:
    if stand_in is None:
        return usage, np.arange(len(usage))
    some = usage.take(stand_in[usage.rank] == usage.rank)
    # A stand-in whose times were overwritten is followed by the next.
    row = np.searchsorted(some.rank[:-1], np.arange(len(stand_in), dtype=np.int32)).astype(np.int32)
    return some, row[stand_in[usage.rank]]


def _table(kind: type[T], snapshots: Snapshots, section: str, once: bool = False) -> T:
    """One whose first column is the rank, and whose others have the section's names."""
    rows = Rows(snapshots, section)
    snapshots.index.forget(section)
    if once:
        rows.refuse(rows.each(rows.counts) != 1, f"has its {section} twice")
    columns = [rows[one.name] for one in fields(kind)[1:]]
    return kind(*[rows.ranks(), *_unravelled(columns)])


def _unravelled(columns: list[NDArray[Any]]) -> list[Ints]:
    """Copies in 64 bits, made block by block to stay in the cache. Zeros take no memory."""
    copies: dict[int, Ints] = {}
    if (count := len(columns[0])) <= _BLOCK_ROWS:
        return [one.astype(np.int64) for one in columns]
    for start in range(0, count, _BLOCK_ROWS):
        for at, column in enumerate(columns):
            if (block := column[start : start + _BLOCK_ROWS]).any():
                copies[at] = copies[at] if at in copies else np.zeros(count, np.int64)
                copies[at][start : start + _BLOCK_ROWS] = block
    zeros = np.broadcast_to(np.int64(0), count)
    return [copies.get(at, zeros) for at in range(len(columns))]


def _outside(table: Columns, least: int, most: int | None) -> Ints:
    """The ranks that have a figure beyond these."""
    rank, *columns = table.columns()
    if len(rank) > _BLOCK_ROWS:
        columns = [one for one in columns if one.min() < least or (most and one.max() > most)]
    beyond = ((one < least) | (one > (most or MAX_COUNT)) for one in columns)
    return np.concatenate([rank[:0], *(rank[one] for one in beyond)])
