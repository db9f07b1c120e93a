"""The spool's folders and file names. docs/spool-format.md is the specification.

All users write to the day folders, so nothing in them is trusted or followed.
"""

import contextlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from peerscope.accounts import with_rights_of
from peerscope.own_lists import own_lists, stems_in

FILE_NAME = re.compile(
    r"(?P<batch>[\w+]{1,80})\.(?P<launch>[0-9a-f]{16})\.[0-9a-f]{16}\.(?P<kind>run|part)", re.ASCII
)
# Of one user on one day. It bounds the memory that a listing takes.
MOST_FILES = 200_000

LINK = "a link"
NOT_A_FILE = "not a regular file"
STRANGE_NAME = "not named like a run"
TOO_MANY = "one of too many"


@dataclass(slots=True)
class SpooledJob:
    """The files of one launch. Those of another owner are another job, whatever their names."""

    folder: Path
    uid: int
    launch: str
    names: list[str] = field(default_factory=list)
    size: int = 0
    changed: int = 0  # nanoseconds since 1970

    @property
    def path(self) -> Path:
        """Any of its files stands for the job, and the job's own lasts longest."""
        return self.folder / min(self.names, key=lambda name: (is_part(name), name))

    @property
    def has_parts(self) -> bool:
        return any(map(is_part, self.names))

    @property
    def signature(self) -> str:
        """It changes whenever the job writes."""
        return f"{len(self.names)} {self.size} {self.changed}"


@dataclass(frozen=True)
class Listing:
    jobs: list[SpooledJob]
    # By owner and by what is wrong: how many entries, and the name of one.
    strays: Counter[tuple[int, str]]
    examples: dict[tuple[int, str], str]


def is_part(name: str) -> bool:
    """Whether the file is one node's, of a job that runs or was killed."""
    return name.endswith(".part")


def day_folder(spool: Path, day: date) -> Path:
    return spool / f"{day.year:04}/{day.month:02}/{day.day:02}"


def days_of(spool: Path) -> Iterator[date]:
    """Those that have a folder, in order."""
    for month in sorted(spool.glob("[0-9][0-9][0-9][0-9]/[0-9][0-9]")):
        for name in sorted(os.listdir(month)):
            if day := _day_of(month / name):
                yield day


def fault_of(status: os.stat_result) -> str | None:
    """Why this entry must not be read. With a second name, it may be anybody's file."""
    if stat.S_ISREG(status.st_mode):
        return LINK if status.st_nlink > 1 else None
    return LINK if stat.S_ISLNK(status.st_mode) else NOT_A_FILE


def entries_of(
    folder: Path, containing: str = "", lists: Sequence[Path] | None = None
) -> Iterator[tuple[str, os.stat_result]]:
    """Names are cheap and statuses dear on a parallel file system, hence the filter.

    An ordinary user gets those in their own `lists`, which are looked up if they are not given.
    """
    for name in _names_in(folder, lists):
        if containing in name:
            # A part goes when its job ends, and a user's own mount shuts out even root.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                yield name, os.lstat(f"{folder}/{name}")


def _names_in(folder: Path, lists: Sequence[Path] | None) -> Iterator[str]:
    try:
        entries = with_rights_of(folder.stat().st_uid, lambda: os.scandir(folder))
    except PermissionError:
        day = _day_of(folder)
        if day is None or os.getuid() == 0:
            raise
        stems = stems_in(own_lists(folder.parents[2]) if lists is None else lists, day)
        yield from (f"{stem}.{kind}" for stem in stems for kind in ("run", "part"))
        return
    with entries:
        yield from (entry.name for entry in entries)


def _day_of(folder: Path) -> date | None:
    try:
        return date.fromisoformat("-".join(folder.parts[-3:]))
    except ValueError:
        return None


def list_jobs(folder: Path, containing: str = "", lists: Sequence[Path] | None = None) -> Listing:
    """What a day's folder holds under names that contain this text."""
    jobs: dict[tuple[int, str], SpooledJob] = {}
    strays: Counter[tuple[int, str]] = Counter()
    examples: dict[tuple[int, str], str] = {}
    files: Counter[int] = Counter()
    for name, status in entries_of(folder, containing, lists):
        uid, match = status.st_uid, FILE_NAME.fullmatch(name)
        fault = fault_of(status) or (TOO_MANY if files[uid] >= MOST_FILES else None)
        if fault or not match:
            strays[uid, fault or STRANGE_NAME] += 1
            examples.setdefault((uid, fault or STRANGE_NAME), name)
            continue
        files[uid] += 1
        job = jobs.setdefault((uid, match["launch"]), SpooledJob(folder, uid, match["launch"]))
        job.names.append(name)
        job.size += status.st_size
        job.changed = max(job.changed, status.st_mtime_ns)
    return Listing(list(jobs.values()), strays, examples)
