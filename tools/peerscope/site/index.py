"""The index's tables, and how rows get into them. docs/spool-format.md describes each."""

import errno
import fcntl
import json
import os
import shlex
import sqlite3
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import get_args

from peerscope.accounts import with_rights_of
from peerscope.errors import PeerscopeError
from peerscope.model.site import UNKNOWN_APPLICATION, Grouping, JobSummary
from peerscope.site.cleaning import clean_version_1
from peerscope.site.folders import NO_ROOM, has_room, require_owner
from peerscope.spool import SpooledJob
from peerscope.wording import USE_NAMES, printable

FORMAT_VERSION = 3
SUMMARY_COLUMNS = [
    one.name for one in fields(JobSummary) if one.name not in ("causes", "by_node", "by_library")
]
# A column for each, since rows for each would make a report three times as slow.
USE_COLUMNS = list(USE_NAMES)

# The tasks of a Slurm array take turns to write.
_PATIENCE_SECONDS = 600
_MAKE_ROOM = "`peerscope site prune` makes room, also on a full file system."

_TABLES = [
    """CREATE TABLE jobs (
        id INTEGER PRIMARY KEY, day TEXT NOT NULL, uid INTEGER NOT NULL, launch TEXT NOT NULL,
        file TEXT, signature TEXT NOT NULL,
        user TEXT NOT NULL, application TEXT NOT NULL, account TEXT NOT NULL, partition TEXT,
        batch_id TEXT, batch_step TEXT, started TEXT, ending TEXT NOT NULL,
        is_partial INTEGER NOT NULL, ranks INTEGER NOT NULL, nodes INTEGER NOT NULL,
        cores INTEGER NOT NULL, seconds REAL NOT NULL, core_hours REAL NOT NULL,
        mpi_core_hours REAL NOT NULL, lost_core_hours REAL NOT NULL,
        UNIQUE (day, uid, launch))""",
    """CREATE TABLE causes (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, position INTEGER NOT NULL,
        code TEXT NOT NULL, lost_core_hours REAL, sentence TEXT NOT NULL,
        PRIMARY KEY (job, position))""",
    """CREATE TABLE skipped (
        day TEXT NOT NULL, uid INTEGER NOT NULL, launch TEXT, file TEXT NOT NULL, signature TEXT,
        reason TEXT NOT NULL, files INTEGER NOT NULL, UNIQUE (day, uid, launch))""",
    """CREATE TABLE days (day TEXT PRIMARY KEY, changed INTEGER, is_summed INTEGER NOT NULL)""",
    """CREATE TABLE totals (
        grouping TEXT, day TEXT, name TEXT, jobs INTEGER, unfinished_jobs INTEGER,
        partial_jobs INTEGER, core_hours REAL, mpi_core_hours REAL, lost_core_hours REAL,
        unfinished_core_hours REAL, PRIMARY KEY (grouping, day, name)) WITHOUT ROWID""",
    """CREATE TABLE cause_totals (
        grouping TEXT, day TEXT, name TEXT, code TEXT, jobs INTEGER, lost_core_hours REAL,
        PRIMARY KEY (grouping, day, name, code)) WITHOUT ROWID""",
    "CREATE INDEX worst ON jobs (lost_core_hours, core_hours, day)",
    *(
        f"CREATE INDEX worst_by_{by} ON jobs ({by}, lost_core_hours, core_hours, day)"
        for by in get_args(Grouping)
    ),
]
_SINCE_VERSION_2 = "ALTER TABLE jobs ADD COLUMN uses TEXT NOT NULL DEFAULT '{}'"
_SINCE_VERSION_3 = [
    "DROP TABLE IF EXISTS use_totals",
    f"""CREATE TABLE use_totals (
        grouping TEXT, day TEXT, name TEXT, {", ".join(f"{use} REAL" for use in USE_COLUMNS)},
        PRIMARY KEY (grouping, day, name)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS nodes (
        job INTEGER REFERENCES jobs ON DELETE CASCADE, node TEXT, core_hours REAL NOT NULL,
        slowness REAL, failed_first INTEGER NOT NULL, chance REAL NOT NULL,
        PRIMARY KEY (job, node)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS libraries (
        job INTEGER REFERENCES jobs ON DELETE CASCADE, path TEXT, core_hours REAL NOT NULL,
        PRIMARY KEY (job, path)) WITHOUT ROWID""",
    # The runs that are still there are read again.
    "UPDATE jobs SET signature = '' WHERE file NOT NULL",
    "UPDATE days SET changed = NULL, is_summed = 0",
]


class NoRoomError(PeerscopeError):
    """The index's file system is full."""


def index_path(spool: Path) -> Path:
    return spool / "index" / "index.sqlite"


def place_index(spool: Path, folder: Path) -> None:
    """Keeps it in that folder, and not in the spool."""
    link, owner = index_path(spool).parent, spool.stat().st_uid
    if link.resolve() == folder.resolve():
        return
    if link.is_symlink() or link.exists():
        raise PeerscopeError(
            f"{link} exists. Move what it holds to {folder}, remove it, and run this again."
        )
    folder.mkdir(0o700, exist_ok=True)
    os.chown(folder, owner, -1)
    with_rights_of(owner, lambda: link.symlink_to(folder.absolute()))


def require_locks(spool: Path) -> None:
    """Without them, two commands at once would destroy the index."""
    folder = index_path(spool).parent
    try:
        with tempfile.TemporaryFile(dir=folder if folder.is_dir() else spool) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL):
            raise PeerscopeError(
                f"the file system of {folder} has no POSIX locks ({error.strerror}), which the "
                "index needs. Keep the index on a local disk of this host: peerscope site init "
                f"{shlex.quote(str(spool))} --index /var/lib/peerscope. Or on Lustre, mount with "
                "`flock`."
            ) from None


@contextmanager
def open_index(spool: Path) -> Iterator[sqlite3.Connection]:
    """It is made or upgraded if need be. Change it only within `transaction`."""
    require_owner(spool)
    require_locks(spool)
    try:
        path = _private_file(spool)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise NoRoomError(f"{error.filename}: {error.strerror}. {_MAKE_ROOM}") from error
    with open_file(path) as index:
        yield index


@contextmanager
def open_file(path: Path, as_it_is: bool = False) -> Iterator[sqlite3.Connection]:
    """With `as_it_is`, nothing is written, and it may be of an older version or have no tables."""
    try:
        with closing(
            sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)
        ) as index:
            index.execute("PRAGMA foreign_keys = ON")
            # What is deleted must not linger in free pages.
            index.execute("PRAGMA secure_delete = ON")
            if (version := version_of(index)) > FORMAT_VERSION:
                raise PeerscopeError(f"{path} has format version {version}. Use a newer peerscope.")
            if version < FORMAT_VERSION and not as_it_is:
                _bring_up_to_date(index)
            yield index
    except sqlite3.OperationalError as error:
        if "is full" in str(error) or not has_room(path.parent):
            raise NoRoomError(f"{path}: {error}. {_MAKE_ROOM}") from error
        raise PeerscopeError(f"{path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise PeerscopeError(
            f"{path}: {error}. Restore it from a backup, or move it away: a new one is then made "
            "of the runs that have not been pruned."
        ) from error


@contextmanager
def transaction(index: sqlite3.Connection) -> Iterator[None]:
    with index:
        index.execute("BEGIN IMMEDIATE")
        yield


def put_job(index: sqlite3.Connection, day: date, found: SpooledJob, summary: JobSummary) -> None:
    """The day is to be summed afterwards, and says so in case of a kill."""
    key = day.isoformat(), found.uid, found.launch
    index.execute("DELETE FROM skipped WHERE (day, uid, launch) = (?, ?, ?)", key)
    index.execute("REPLACE INTO days VALUES (?, NULL, 0)", key[:1])
    # What is left of a job, as by a prune that was killed, must not replace the summary of it all.
    if (
        summary.is_partial
        and index.execute(
            "UPDATE jobs SET signature = ?, application = coalesce(nullif(?, ?), application) "
            "WHERE (day, uid, launch) = (?, ?, ?) AND (core_hours, NOT is_partial) > (?, 0)",
            (found.signature, summary.application, UNKNOWN_APPLICATION, *key, summary.core_hours),
        ).rowcount
    ):
        return
    index.execute("DELETE FROM jobs WHERE (day, uid, launch) = (?, ?, ?)", key)
    values = [*key, found.path.name, found.signature]
    stored = vars(summary) | {"uses": json.dumps(summary.uses)}
    values += [stored[name] for name in SUMMARY_COLUMNS]
    job = index.execute(
        f"INSERT INTO jobs (day, uid, launch, file, signature, {', '.join(SUMMARY_COLUMNS)}) "
        f"VALUES ({', '.join('?' * len(values))})",
        values,
    ).lastrowid
    index.executemany(
        "INSERT INTO causes VALUES (?, ?, ?, ?, ?)",
        [
            (job, position, one.code, one.lost_core_hours, one.sentence)
            for position, one in enumerate(summary.causes)
        ],
    )
    nodes = [(job, *vars(one).values()) for one in summary.by_node]
    index.executemany("REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)", nodes)
    libraries = [(job, *one) for one in summary.by_library.items()]
    index.executemany("INSERT INTO libraries VALUES (?, ?, ?)", libraries)


def put_skipped(
    index: sqlite3.Connection, day: date, uid: int, name: str, reason: str, files: int
) -> None:
    """Entries that are no job's."""
    row = day.isoformat(), uid, printable(name), reason, files
    index.execute("INSERT INTO skipped (day, uid, file, reason, files) VALUES (?, ?, ?, ?, ?)", row)


def put_skipped_job(index: sqlite3.Connection, day: date, found: SpooledJob, reason: str) -> None:
    """An earlier summary of it stays."""
    key = day.isoformat(), found.uid, found.launch
    row = *key, found.path.name, found.signature, reason, len(found.names)
    index.execute("REPLACE INTO skipped VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def sum_day(index: sqlite3.Connection, day: str) -> None:
    """Reports add up these sums, so their time does not grow with the jobs of a day."""
    for by in get_args(Grouping):
        for table in ("totals", "cause_totals", "use_totals"):
            index.execute(f"DELETE FROM {table} WHERE (grouping, day) = (?, ?)", (by, day))
        # The plus keeps SQLite from walking the whole of the group's index to save a sort.
        index.execute(
            f"""INSERT INTO totals
            SELECT ?, day, {by}, count(*), sum(ending != 'finished'), sum(is_partial),
                total(core_hours), total(mpi_core_hours), total(lost_core_hours),
                total(core_hours * (ending != 'finished'))
            FROM jobs WHERE day = ? GROUP BY +{by}""",
            (by, day),
        )
        index.execute(
            f"""INSERT INTO cause_totals
            SELECT ?, day, {by}, code, count(DISTINCT job), total(causes.lost_core_hours)
            FROM jobs JOIN causes ON job = id WHERE day = ? GROUP BY +{by}, code""",
            (by, day),
        )
        uses = ", ".join(f"sum(json_extract(uses, '$.{use}'))" for use in USE_COLUMNS)
        index.execute(
            f"INSERT INTO use_totals SELECT ?, day, {by}, {uses} FROM jobs WHERE day = ? "
            f"GROUP BY +{by}",
            (by, day),
        )
    index.execute("UPDATE days SET is_summed = 1 WHERE day = ?", (day,))


def _private_file(spool: Path) -> Path:
    path, owner = index_path(spool), spool.stat()
    if not path.exists():
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600)
        for made in (path.parent, path):
            os.chown(made, owner.st_uid, -1)
    folder = path.parent.stat()
    if folder.st_uid != owner.st_uid or folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PeerscopeError(f"{path.parent} must belong to the spool's owner, with mode 700.")
    return path


def version_of(index: sqlite3.Connection) -> int:
    """0 if it has no tables yet."""
    return int(index.execute("PRAGMA user_version").fetchone()[0])


def _bring_up_to_date(index: sqlite3.Connection) -> None:
    with transaction(index):
        version = version_of(index)  # another process may have been first
        if version == 0:
            for statement in (*_TABLES, _SINCE_VERSION_2):
                index.execute(statement)
        elif version == 1:
            clean_version_1(index)
            # An upgrade that was killed before its end has got this far already.
            if not index.execute("PRAGMA table_info(use_totals)").fetchall():
                index.execute(_SINCE_VERSION_2)
        for statement in _SINCE_VERSION_3 if version < FORMAT_VERSION else ():
            index.execute(statement)
        if version != 1:
            index.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    if version == 1:
        index.execute("VACUUM")  # names that were replaced long ago are still in the file
        index.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
