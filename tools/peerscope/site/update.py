"""Brings the index up to date with the spool, a day at a time."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from peerscope import progress
from peerscope.site import index as tables
from peerscope.site.workers import UNREADABLE, Outcome, Workers
from peerscope.spool import Listing, SpooledJob, day_folder, list_jobs

# A part is written in place, which its folder does not show, until it has been silent this long.
SILENT_NANOSECONDS = 86400 * 10**9
# A folder's time may be coarse, or come from another clock.
_SETTLING_NANOSECONDS = 300 * 10**9
# A kill loses no more work than this.
_SECONDS_BETWEEN_COMMITS = 2


@dataclass
class Tally:
    indexed_jobs: int = 0
    skipped_files: int = 0


def update(
    index: sqlite3.Connection,
    spool: Path,
    days: Sequence[date],
    workers: Workers,
    again: bool = False,
) -> Tally:
    """With `again`, jobs are read even if they have not changed."""
    tally = Tally()
    settled = {} if again else dict(index.execute("SELECT day, changed FROM days"))
    for day in progress.track(days, "indexing"):
        folder = day_folder(spool, day)
        now, changed = time.time_ns(), folder.stat().st_mtime_ns
        if settled.get(day.isoformat()) == changed:
            continue
        listing = list_jobs(folder)
        if not listing.jobs and not listing.strays and day.isoformat() not in settled:
            continue
        failed = _read_jobs(index, day, _news(index, day, listing, again), workers, tally)
        written = max((one.changed for one in listing.jobs if one.has_parts), default=0)
        is_settled = now > max(changed + _SETTLING_NANOSECONDS, written + SILENT_NANOSECONDS)
        with tables.transaction(index):
            _close_day(index, day, listing, changed if is_settled and not failed else None)
        tally.skipped_files += listing.strays.total()
    return tally


def sum_days(index: sqlite3.Connection) -> None:
    """Those that a killed or running indexer has left unsummed."""
    for (day,) in index.execute("SELECT day FROM days WHERE NOT is_summed").fetchall():
        with tables.transaction(index):
            tables.sum_day(index, day)


def _news(index: sqlite3.Connection, day: date, listing: Listing, again: bool) -> list[SpooledJob]:
    def rows(query: str) -> set[tuple[object, ...]]:
        return set(index.execute(query, {"day": day.isoformat(), "unreadable": UNREADABLE}))

    # That a file is unreadable may be the fault of the file system, or of who reads.
    known = rows(
        "SELECT uid, launch, signature FROM jobs WHERE day = :day UNION ALL "
        "SELECT uid, launch, signature FROM skipped WHERE day = :day AND reason != :unreadable"
    )
    return [
        job for job in listing.jobs if again or (job.uid, job.launch, job.signature) not in known
    ]


def _read_jobs(
    index: sqlite3.Connection, day: date, jobs: list[SpooledJob], workers: Workers, tally: Tally
) -> bool:
    """Whether any is worth another try."""
    failed = False
    for batch in _batches(workers.summarise(jobs)):
        with tables.transaction(index):
            for job, (summary, skipped) in batch:
                if summary:
                    tables.put_job(index, day, job, summary)
                    tally.indexed_jobs += 1
                if skipped:
                    tables.put_skipped_job(index, day, job, skipped)
                    tally.skipped_files += len(job.names)
                    failed |= skipped == UNREADABLE
    return failed


def _batches(
    outcomes: Iterable[tuple[SpooledJob, Outcome]],
) -> Iterator[list[tuple[SpooledJob, Outcome]]]:
    """The index is locked only while one is written, so other days can be indexed meanwhile."""
    batch, due = [], time.monotonic() + _SECONDS_BETWEEN_COMMITS
    for outcome in outcomes:
        batch.append(outcome)
        if time.monotonic() >= due:
            yield batch
            batch, due = [], time.monotonic() + _SECONDS_BETWEEN_COMMITS
    if batch:
        yield batch


def _close_day(index: sqlite3.Connection, day: date, listing: Listing, changed: int | None) -> None:
    name = day.isoformat()
    present = {(job.uid, job.launch) for job in listing.jobs}

    def gone(query: str, *more: str) -> list[tuple[int]]:
        rows = index.execute(f"SELECT rowid, uid, launch FROM {query}", (name, *more)).fetchall()
        return [(row,) for row, uid, launch in rows if (uid, launch) not in present]

    # A job's summary, or the reason why it has none, outlasts its files.
    index.executemany(
        "UPDATE jobs SET file = NULL WHERE rowid = ?", gone("jobs WHERE day = ? AND file NOT NULL")
    )
    index.executemany(
        "DELETE FROM skipped WHERE rowid = ?",
        gone("skipped WHERE day = ? AND (launch IS NULL OR reason = ?)", UNREADABLE),
    )
    for (uid, reason), files in listing.strays.items():
        tables.put_skipped(index, day, uid, listing.examples[uid, reason], reason, files)
    index.execute("INSERT OR IGNORE INTO days VALUES (?, NULL, 1)", (name,))
    index.execute("UPDATE days SET changed = ? WHERE day = ?", (changed, name))
    if not index.execute("SELECT is_summed FROM days WHERE day = ?", (name,)).fetchone()[0]:
        tables.sum_day(index, name)
