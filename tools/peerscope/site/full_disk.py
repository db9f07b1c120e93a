"""Makes room on a spool whose index cannot be written, without losing a job.

Jobs that are not in the index yet go into a spare one on this host's own disk before they are
removed. The next command that can write to the index takes them over.
"""

import hashlib
import os
import sqlite3
import stat
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.site.index import (
    SUMMARY_COLUMNS,
    index_path,
    open_file,
    transaction,
    version_of,
)
from peerscope.site.prune import Cutoff, Pruned, remove_old
from peerscope.site.update import update
from peerscope.site.workers import Workers
from peerscope.spool import days_of

# Unlike /tmp, it outlasts a reboot.
_LASTING_FOLDER = Path("/var/tmp")
_KEY = "(day, uid, launch)"
_DETAILS = {
    "causes": "position, code, detail.lost_core_hours, sentence",
    "nodes": "node, detail.core_hours, slowness, failed_first, chance",
    "libraries": "path, detail.core_hours",
}


def remove_indexed(spool: Path, cutoff: Cutoff, pruned: Pruned) -> None:
    if index_path(spool).is_file():
        with open_file(index_path(spool), as_it_is=True) as index:
            # Version 1 takes a job that was too large for one that needs no more.
            if version_of(index) > 1:
                remove_old(index, spool, cutoff, pruned)


def remove_others(spool: Path, cutoff: Cutoff, workers: Workers, pruned: Pruned) -> None:
    path = spare_path(spool)
    path.parent.mkdir(0o700, exist_ok=True)
    if not _is_private(path.parent):
        raise PeerscopeError(f"{path.parent} is not this account's own. Remove it.")
    with open_file(path) as spare:
        update(spare, spool, [day for day in days_of(spool) if cutoff.has_reached(day)], workers)
        remove_old(spare, spool, cutoff, pruned)


def spare_path(spool: Path) -> Path:
    name = hashlib.sha256(os.fsencode(spool.resolve())).hexdigest()[:16]
    return _LASTING_FOLDER / f"peerscope-{os.geteuid()}" / f"{name}.sqlite"


def take_over_spare(index: sqlite3.Connection, spool: Path) -> None:
    path = spare_path(spool)
    if not (os.path.exists(path) and _is_private(path.parent)):
        return
    with open_file(path):  # a kill may have left it without tables
        pass
    columns = ", ".join(["day", "uid", "launch", "file", "signature", *SUMMARY_COLUMNS])
    index.execute("ATTACH ? AS spare", (os.fsencode(path),))
    with transaction(index):
        for statement in (
            f"DELETE FROM main.jobs WHERE id IN (SELECT old.id FROM spare.jobs AS new JOIN "
            f"main.jobs AS old USING {_KEY} WHERE NOT new.is_partial OR "
            "new.core_hours > old.core_hours)",
            f"DELETE FROM main.skipped WHERE {_KEY} IN (SELECT day, uid, launch FROM spare.jobs)",
            f"INSERT OR IGNORE INTO main.jobs ({columns}) SELECT {columns} FROM spare.jobs",
            *(
                f"INSERT OR IGNORE INTO main.{table} SELECT own.id, {details} FROM spare.{table} "
                "AS detail JOIN spare.jobs AS new ON detail.job = new.id "
                "JOIN main.jobs AS own USING (day, uid, launch, signature)"
                for table, details in _DETAILS.items()
            ),
            "REPLACE INTO main.skipped SELECT * FROM spare.skipped WHERE launch NOT NULL",
            "REPLACE INTO main.days SELECT day, NULL, 0 FROM spare.days",
        ):
            index.execute(statement)
    index.execute("DETACH spare")
    path.unlink(missing_ok=True)


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    return (status.st_uid, status.st_mode) == (os.geteuid(), stat.S_IFDIR | 0o700)
