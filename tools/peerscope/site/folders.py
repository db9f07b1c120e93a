"""Makes the spool. Its owner makes every folder, for whoever made one could empty it."""

import errno
import json
import os
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

from peerscope import own_lists
from peerscope.accounts import acting_as
from peerscope.errors import PeerscopeError
from peerscope.spool import day_folder, days_of, list_jobs

FORMAT_VERSION = 2
DAYS_AHEAD = 730
NOTES = "unrecorded"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
DROP_BOX = 0o1733  # all can add to it, and only its owner can list it

_DESCRIPTION = "spool.json"
_FOR_ALL_TO_READ = 0o755
_FOR_ALL_TO_ADD_TO = 0o1777
_DAY = timedelta(days=1)


def today() -> date:
    return datetime.now(timezone.utc).date()


@contextmanager
def as_owner(spool: Path) -> Iterator[None]:
    """Where the file server does not trust root, root acts as the spool's owner."""
    is_squashed = os.geteuid() == 0 and spool.is_dir() and not os.access(spool, os.W_OK)
    if is_squashed and not os.statvfs(spool).f_flag & os.ST_RDONLY and spool.stat().st_uid == 0:
        raise _squashed(spool)
    with acting_as(spool.stat().st_uid) if is_squashed else nullcontext():
        yield


def make_spool(spool: Path) -> None:
    """A second time, it only adds what is missing."""
    if not spool.is_dir():
        _make_top(spool)
    with as_owner(spool):
        if not (spool / _DESCRIPTION).exists():
            _require_empty(spool)
            spool.chmod(_FOR_ALL_TO_READ)
            _require_empty(spool)  # others may have had their chance until now
            _describe(spool)
        require_owner(spool)
        _make_shared_folders(spool)
        _upgrade(spool)
        # Yesterday too, for a node whose clock is behind.
        _make_days(spool, today() - _DAY)


def keep_up(spool: Path) -> None:
    """Upgrades the spool, and keeps the day folders `DAYS_AHEAD` ahead, as far as there is room."""
    first = today() + DAYS_AHEAD * _DAY
    while first > today() and not day_folder(spool, first).is_dir():
        first -= _DAY
    try:
        _upgrade(spool)
        _make_days(spool, first)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise


def has_room(folder: Path) -> bool:
    """Tried, since a quota shows nowhere else."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for _ in range(2):  # the first may only be cut short
                file.write(os.urandom(1 << 16))
            os.fsync(file.fileno())
    except OSError as error:
        return error.errno not in NO_ROOM
    return True


def require_spool(spool: Path) -> int:
    """Returns its format version."""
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
    return int(version)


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


def _make_top(spool: Path) -> None:
    try:
        _make_folder(spool, _FOR_ALL_TO_READ)
    except PermissionError:
        if os.geteuid() != 0:
            raise
        raise _squashed(spool) from None
    if os.geteuid() == 0 and spool.stat().st_uid != 0:
        spool.rmdir()
        raise _squashed(spool)


def _squashed(spool: Path) -> PeerscopeError:
    return PeerscopeError(
        f"root is not root on the file system of {spool}, as under NFS with root_squash. Give the "
        "folder to an account of its own, on the file server: install -d -o ACCOUNT FOLDER. Then "
        "run the site's commands here as root, which acts as that account where it must."
    )


def _upgrade(spool: Path) -> None:
    """In version 1, all users could list the days. A kill leaves the rest for the next time."""
    if require_spool(spool) == FORMAT_VERSION:
        return
    days = list(days_of(spool))
    for day in days:
        day_folder(spool, day).chmod(DROP_BOX)
    _make_shared_folders(spool)
    for day in days:
        names: dict[int, list[str]] = defaultdict(list)
        for job in list_jobs(day_folder(spool, day)).jobs:
            names[job.uid] += job.names
        for uid, own in names.items():
            own_lists.enter(spool, uid, day, own)
    _describe(spool)


def _make_shared_folders(spool: Path) -> None:
    _make_folder(spool / own_lists.USERS, _FOR_ALL_TO_ADD_TO)
    _make_folder(spool / NOTES, DROP_BOX)


def _describe(spool: Path) -> None:
    draft = spool / f"{_DESCRIPTION}.new"
    draft.write_text(json.dumps({"format": FORMAT_VERSION}) + "\n")
    draft.chmod(0o644)
    draft.replace(spool / _DESCRIPTION)


def _require_empty(spool: Path) -> None:
    # The root of a file system has this one.
    if set(os.listdir(spool)) - {"lost+found"}:
        raise PeerscopeError(f"{spool} holds other files. Give the spool a folder of its own.")


def _make_days(spool: Path, first: date) -> None:
    for offset in range((today() - first).days + DAYS_AHEAD + 1):
        if not (folder := day_folder(spool, first + offset * _DAY)).is_dir():
            _make_folder(folder, DROP_BOX)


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
