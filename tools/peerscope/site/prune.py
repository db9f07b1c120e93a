"""Removes old runs, whose summaries the index keeps."""

import contextlib
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from peerscope import progress
from peerscope.site.folders import today
from peerscope.site.index import transaction
from peerscope.site.update import SILENT_NANOSECONDS
from peerscope.site.workers import UNREADABLE
from peerscope.spool import (
    FILE_NAME,
    SpooledJob,
    day_folder,
    days_of,
    entries_of,
    fault_of,
    list_jobs,
)

_DAY_NANOSECONDS = 86400 * 10**9


@dataclass
class Pruned:
    jobs: int = 0
    bytes: int = 0
    strays: int = 0
    left: int = 0  # entries that are old enough, and could not be read or removed


def prune(index: sqlite3.Connection, spool: Path, days: float) -> Pruned:
    """The index must be up to date."""
    now = time.time_ns()
    pruned, cutoff = Pruned(), now - int(days * _DAY_NANOSECONDS)
    for day in progress.track(list(days_of(spool)), "pruning"):
        folder = day_folder(spool, day)
        # Users can set their files' times, but not the day of the folder.
        ended = ((day - date(1970, 1, 1)).days + 1) * _DAY_NANOSECONDS
        before = cutoff if cutoff < ended else None
        jobs = list_jobs(folder).jobs
        old = _ready(index, day, [j for j in jobs if before is None or j.changed < before], pruned)
        _mark(index, day, old)
        pruned.jobs += len(old)
        pruned.bytes += sum(job.size for job in old)
        pruned.left += sum(not _remove(folder / name) for job in old for name in job.names)
        _remove_strays(folder, before, pruned)
        if before is None and day < today() - timedelta(days=1):
            _remove_if_empty(index, day, folder)
    return pruned


def _ready(
    index: sqlite3.Connection, day: date, jobs: Iterable[SpooledJob], pruned: Pruned
) -> list[SpooledJob]:
    """Those that do not run any more, and of which the index has all that it can get."""
    rows = index.execute(
        "SELECT uid, launch, signature, file IS NULL, ending FROM jobs WHERE day = :day UNION ALL "
        "SELECT uid, launch, signature, 0, reason FROM skipped WHERE day = :day",
        {"day": day.isoformat()},
    )
    known = {(uid, launch): rest for uid, launch, *rest in rows}
    ready = []
    for job in jobs:
        signature, is_pruned, state = known.get((job.uid, job.launch), (None, False, None))
        is_silent = abs(time.time_ns() - job.changed) > SILENT_NANOSECONDS
        if state == UNREADABLE:
            pruned.left += len(job.names)
        elif is_pruned or (signature == job.signature and (state != "unfinished" or is_silent)):
            ready.append(job)
    return ready


def _mark(index: sqlite3.Connection, day: date, jobs: list[SpooledJob]) -> None:
    if jobs:
        with transaction(index):
            index.executemany(
                "UPDATE jobs SET file = NULL WHERE (day, uid, launch) = (?, ?, ?)",
                [(day.isoformat(), job.uid, job.launch) for job in jobs],
            )


def _remove_strays(folder: Path, before: int | None, pruned: Pruned) -> None:
    for name, status in entries_of(folder):
        is_stray = fault_of(status) or not FILE_NAME.fullmatch(name)
        if is_stray and (before is None or status.st_mtime_ns < before):
            removed = _remove(folder / name, stat.S_ISDIR(status.st_mode))
            pruned.strays += removed
            pruned.left += not removed


def _remove(path: Path, is_folder: bool = False) -> bool:
    """Neither way follows a link, even one that is put there meanwhile."""
    try:
        if is_folder:
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    except (OSError, RecursionError):
        return False
    return True


def _remove_if_empty(index: sqlite3.Connection, day: date, folder: Path) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(folder)
        with transaction(index):
            index.execute("DELETE FROM skipped WHERE day = ?", (day.isoformat(),))
            # Their owners have removed these.
            index.execute(
                "UPDATE jobs SET file = NULL WHERE day = ? AND file IS NOT NULL", (day.isoformat(),)
            )
        os.rmdir(folder.parent)
        os.rmdir(folder.parent.parent)
