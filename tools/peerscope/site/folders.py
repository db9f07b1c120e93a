"""Makes the spool. Its owner makes every folder, for whoever made one could empty it."""

import json
import os
import stat
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.spool import day_folder

FORMAT_VERSION = 1
DAYS_AHEAD = 730

_DESCRIPTION = "spool.json"
_FOR_ALL_TO_READ = 0o755
_FOR_ALL_TO_ADD_TO = 0o1777
_DAY = timedelta(days=1)


def today() -> date:
    return datetime.now(timezone.utc).date()


def make_spool(spool: Path) -> None:
    """A second time, it only adds the days that are missing."""
    description = spool / _DESCRIPTION
    if not description.exists():
        if spool.is_dir():
            _require_empty(spool)
            spool.chmod(_FOR_ALL_TO_READ)
            _require_empty(spool)  # others may have had their chance until now
        else:
            _make_folder(spool, _FOR_ALL_TO_READ)
        description.write_text(json.dumps({"format": FORMAT_VERSION}) + "\n")
        description.chmod(0o644)
    require_owner(spool)
    # Yesterday too, for a node whose clock is behind.
    _make_days(spool, today() - _DAY)


def extend(spool: Path) -> None:
    """Keeps the day folders `DAYS_AHEAD` ahead."""
    first = today() + DAYS_AHEAD * _DAY
    while first > today() and not day_folder(spool, first).is_dir():
        first -= _DAY
    _make_days(spool, first)


def require_spool(spool: Path) -> None:
    description = spool / _DESCRIPTION
    try:
        version = json.loads(description.read_bytes())["format"]
        is_newer = version > FORMAT_VERSION
    except (FileNotFoundError, NotADirectoryError):
        raise PeerscopeError(
            f"{spool} is not a spool. `ompi_info --param pml monitoring --level 9` shows the "
            "site's, and `peerscope site init` makes one."
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise PeerscopeError(
            f'{description} is damaged ({error}). It should hold: {{"format": {FORMAT_VERSION}}}'
        ) from None
    if is_newer:
        raise PeerscopeError(f"{spool} has format version {version}. Use a newer peerscope.")


def require_owner(spool: Path) -> None:
    """For the commands that write. They trust the spool's owner, and nobody else."""
    require_spool(spool)
    status = spool.stat()
    if os.geteuid() not in (0, status.st_uid):
        raise PeerscopeError(
            f"only the owner of {spool} may do this. For your own jobs: peerscope site find {spool}"
        )
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PeerscopeError(
            f"other users can write to {spool}, so they could replace its index. Check what it "
            "holds, and give it mode 755."
        )


def _require_empty(spool: Path) -> None:
    # The root of a file system has this one.
    if set(os.listdir(spool)) - {"lost+found"}:
        raise PeerscopeError(f"{spool} holds other files. Give the spool a folder of its own.")


def _make_days(spool: Path, first: date) -> None:
    for offset in range((today() - first).days + DAYS_AHEAD + 1):
        if not (folder := day_folder(spool, first + offset * _DAY)).is_dir():
            _make_folder(folder, _FOR_ALL_TO_ADD_TO)


def _make_folder(folder: Path, mode: int) -> None:
    if not folder.parent.is_dir():
        _make_folder(folder.parent, _FOR_ALL_TO_READ)
    # With its mode from the start, in case of a kill; and again, for a parent may impose another.
    mask = os.umask(0)
    try:
        folder.mkdir(mode, exist_ok=True)
    finally:
        os.umask(mask)
    folder.chmod(mode)
