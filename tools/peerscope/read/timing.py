"""The components' times and figures of the machine."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from peerscope.model.arrays import Columns, Ints, T
from peerscope.model.samples import Lives, LongWaits, Processes, Samples, Stops, Uses
from peerscope.model.timing import HIDDEN, Course, Spent, TimeKind, Timing, Usage
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot
from peerscope.wording import rank_list

# Ten years. With this, no sum of a rank's times can wrap round.
_LONGEST = 10 * 365 * 86400 * 10**9


def read_timing(totals: Sequence[Snapshot]) -> tuple[Timing | None, list[str]]:
    """From each rank's latest totals, in order. Also the caveats."""
    timed = [snapshot for snapshot in totals if snapshot.has("usage")]
    if not timed:
        return None, []
    are_sampled = all(one.has("life") and one.has("uses") for one in timed)
    sampled = timed if are_sampled else []
    rows = Rows(timed, "time")
    names, routine = np.unique(np.append(rows["routine"], b""), return_inverse=True)
    spent = Spent(
        rows.ranks(),
        *[*rows.ints("thread", "kind"), routine[:-1], *rows.ints("exact", "estimated")],
    )
    usage, course = _table(Usage, timed, "usage", once=True), _table(Course, timed, "course")
    lives = _table(Lives, sampled, "life", once=True)
    uses, stops = _table(Uses, sampled, "uses"), _table(Stops, sampled, "stops")
    waits = _table(LongWaits, sampled, "long_waits")
    processes = _table(Processes, sampled, "process", once=True)
    # A crashing application may have overwritten the memory that the collector read.
    found = [
        spent.rank[spent.kind >= len(TimeKind)],
        usage.rank[(usage.elapsed <= 0) | (usage.elapsed > _LONGEST)],
        lives.rank[(lives.shut_down < 0) | (lives.error < 0)],
        *(_outside(table, HIDDEN, None) for table in (usage, course)),
        _outside(lives, HIDDEN, _LONGEST),
        *(_outside(table, 0, _LONGEST) for table in (spent, uses, stops, waits)),
        _outside(processes, HIDDEN, _LONGEST),
    ]
    damaged = np.unique(np.concatenate(found))

    def sound(table: T) -> T:
        return table.take(~np.isin(table.columns()[0], damaged)) if len(damaged) else table

    # The kernel keeps its high-water mark only roughly, so a look may have found more.
    row = np.searchsorted(usage.rank, course.rank)
    seen = np.where(usage.peak_resident[row] == HIDDEN, HIDDEN, course.resident)
    np.maximum.at(usage.peak_resident, row, seen)
    timing = Timing(
        sound(spent),
        sound(usage),
        sound(course),
        [name.partition(b"\0")[0].decode(errors="backslashreplace") for name in names],
        Samples(sound(lives), sound(uses), sound(stops), sound(waits), sound(processes))
        if are_sampled
        else None,
    )
    caveats = []
    if len(damaged):
        caveats.append(f"The times of {rank_list(damaged)} were overwritten, and are left out.")
    if len(threaded := timing.threaded_ranks()):
        caveats.append(
            f"Several threads of {rank_list(threaded)} spent time in MPI. The times are those of "
            "the thread that started MPI, so the balance of work was not judged."
        )
    return (timing if len(timing.usage) else None), caveats


def _table(kind: type[T], snapshots: Sequence[Snapshot], section: str, once: bool = False) -> T:
    """One whose first column is the rank, and whose others have the section's names."""
    rows = Rows(snapshots, section)
    if once:
        rows.refuse(rows.each(rows.counts) != 1, f"has its {section} twice")
    return kind(*[rows.ranks(), *rows.ints(*(one.name for one in fields(kind)[1:]))])


def _outside(table: Columns, least: int, most: int | None) -> Ints:
    """The ranks that have a figure beyond these."""
    rank, *columns = table.columns()
    return np.concatenate([rank[one.clip(least, most) != one] for one in columns])
