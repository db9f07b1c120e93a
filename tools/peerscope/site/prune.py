"""Removes old runs, whose summaries the index keeps."""

import contextlib
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from peerscope import own_lists, progress
from peerscope.accounts import with_rights_of
from peerscope.site.folders import today
from peerscope.site.update import SILENT_NANOSECONDS
from peerscope.site.workers import UNREADABLE
from peerscope.spool import (
    FILE_NAME,
    SpooledJob,
    day_folder,
    days_of,
    entries_of,
    fault_of,
    is_part,
    list_jobs,
)

_DAY_NANOSECONDS = 86400 * 10**9


@dataclass
class Pruned:
    jobs: int = 0
    bytes: int = 0
    strays: int = 0
    left: int = 0  # entries that are old enough, and could not be read or removed


@dataclass(frozen=True)
class Cutoff:
    nanoseconds: int  # since 1970

    @classmethod
    def days_ago(cls, days: float) -> "Cutoff":
        return cls(time.time_ns() - int(days * _DAY_NANOSECONDS))

    def has_passed(self, day: date) -> bool:
        return _start_of(day) + _DAY_NANOSECONDS <= self.nanoseconds

    def has_reached(self, day: date) -> bool:
        return _start_of(day) <= self.nanoseconds

    def is_after(self, day: date, changed: int) -> bool:
        """Users can set their files' times, but not the day of the folder."""
        return self.has_passed(day) or changed < self.nanoseconds


def remove_old(index: sqlite3.Connection, spool: Path, cutoff: Cutoff, pruned: Pruned) -> None:
    """Those jobs of which the index has all that it can get. It is only read."""
    pruned.left = 0
    for day in progress.track(list(days_of(spool)), "pruning"):
        folder = day_folder(spool, day)
        for job in _ready(index, day, cutoff, folder, pruned):
            pruned.jobs += 1
            pruned.bytes += job.size
            # What a kill leaves must be the job's latest file.
            names = sorted(job.names, key=is_part, reverse=True)
            pruned.left += sum(not remove(folder / name, job.uid) for name in names)
        _remove_strays(folder, day, cutoff, pruned)


def remove_empty_days(spool: Path, cutoff: Cutoff) -> None:
    """The index must know that they are empty."""
    for day in days_of(spool):
        if cutoff.has_passed(day) and day < today() - timedelta(days=1):
            folder = day_folder(spool, day)
            with contextlib.suppress(OSError):
                for one in (folder, folder.parent, folder.parent.parent):
                    os.rmdir(one)
    own_lists.forget_days(spool, {day.isoformat() for day in days_of(spool)})


def remove(path: Path, uid: int, is_folder: bool = False) -> bool:
    """Neither way follows a link, even one that is put there meanwhile."""
    action = partial(shutil.rmtree, path) if is_folder else partial(path.unlink, missing_ok=True)
    try:
        with_rights_of(uid, action)
    except (OSError, RecursionError):
        return False
    return True


def _start_of(day: date) -> int:
    return (day - date(1970, 1, 1)).days * _DAY_NANOSECONDS


def _ready(
    index: sqlite3.Connection, day: date, cutoff: Cutoff, folder: Path, pruned: Pruned
) -> Iterator[SpooledJob]:
    # A reason for skipping outranks a summary of the same files.
    rows = index.execute(
        "SELECT uid, launch, signature, ending FROM jobs WHERE day = :day UNION ALL "
        "SELECT uid, launch, signature, reason FROM skipped WHERE day = :day",
        {"day": day.isoformat()},
    )
    states = {(uid, launch, signature): state for uid, launch, signature, state in rows}
    for job in list_jobs(folder).jobs:
        state = states.get((job.uid, job.launch, job.signature))
        if state is None or not cutoff.is_after(day, job.changed):
            continue
        may_run = job.has_parts and state not in ("finished", "killed")
        if state == UNREADABLE:
            pruned.left += len(job.names)
        elif not may_run or abs(time.time_ns() - job.changed) > SILENT_NANOSECONDS:
            yield job


def _remove_strays(folder: Path, day: date, cutoff: Cutoff, pruned: Pruned) -> None:
    for name, status in entries_of(folder):
        is_named = FILE_NAME.fullmatch(name)
        if (is_named and not fault_of(status)) or not cutoff.is_after(day, status.st_mtime_ns):
            continue
        # A file with a second name is not read, and may yet be a job.
        may_be_job = is_named and stat.S_ISREG(status.st_mode)
        is_folder = stat.S_ISDIR(status.st_mode)
        removed = not may_be_job and remove(folder / name, status.st_uid, is_folder)
        pruned.strays += removed
        pruned.left += not removed
