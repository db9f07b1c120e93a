"""The components' times and figures of the machine."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from peerscope.model.timing import HIDDEN, Course, Spent, TimeKind, Timing, Usage
from peerscope.read.rows import Rows
from peerscope.read.snapshots import Snapshot
from peerscope.wording import rank_list

# Ten years. With this, no sum of a rank's times can wrap round.
_LONGEST = 10 * 365 * 86400 * 10**9


def read_timing(totals: Sequence[Snapshot]) -> tuple[Timing | None, list[str]]:
    """From each rank's latest totals, in order. Also the caveats."""
    timed = [snapshot for snapshot in totals if snapshot.has("usage")]
    if not timed:
        return None, []
    spent, usage, course = (Rows(timed, section) for section in ("time", "usage", "course"))
    usage.refuse(usage.each(usage.counts) != 1, "has its use of the machine twice")
    names, routine = np.unique(np.append(spent["routine"], b""), return_inverse=True)
    rows = Spent(
        spent.ranks(),
        *[*spent.ints("thread", "kind"), routine[:-1], *spent.ints("exact", "estimated")],
    )
    uses = Usage(usage.ranks(), *usage.ints(*(one.name for one in fields(Usage)[1:])))
    points = Course(course.ranks(), *course.ints(*(one.name for one in fields(Course)[1:])))
    damaged = _damaged(rows, uses, points)
    # The kernel keeps its high-water mark only roughly, so a look may have found more.
    row = np.searchsorted(uses.rank, points.rank)
    seen = np.where(uses.peak_resident[row] == HIDDEN, HIDDEN, points.resident)
    np.maximum.at(uses.peak_resident, row, seen)
    timing = Timing(
        rows.take(~np.isin(rows.rank, damaged)),
        uses.take(~np.isin(uses.rank, damaged)),
        points.take(~np.isin(points.rank, damaged)),
        [name.partition(b"\0")[0].decode(errors="backslashreplace") for name in names],
    )
    caveats = []
    if damaged:
        caveats.append(f"The times of {rank_list(damaged)} were overwritten, and are left out.")
    if len(threaded := timing.threaded_ranks()):
        caveats.append(
            f"Several threads of {rank_list(threaded)} spent time in MPI. The times are those of "
            "the thread that started MPI, so the balance of work was not judged."
        )
    return (timing if len(timing.usage) else None), caveats


def _damaged(spent: Spent, usage: Usage, course: Course) -> list[int]:
    """A crashing application may have overwritten the memory that the collector read."""
    times = np.array([spent.exact, spent.estimated])
    bad_spent = (spent.kind >= len(TimeKind)) | ((times < 0) | (times > _LONGEST)).any(axis=0)
    bad_usage = (np.array(usage.columns()) < HIDDEN).any(axis=0) | (usage.elapsed > _LONGEST)
    bad_course = (np.array(course.columns()) < HIDDEN).any(axis=0)
    ranks = [spent.rank[bad_spent], usage.rank[bad_usage | (usage.elapsed <= 0)]]
    found: list[int] = np.unique(np.concatenate([*ranks, course.rank[bad_course]])).tolist()
    return found
