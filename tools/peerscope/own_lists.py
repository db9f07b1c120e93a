"""Each user's private list of their files in the spool, whose day folders no user can list.

docs/spool-format.md is the specification. A list is only ever touched with its user's own rights.
"""

import contextlib
import os
import secrets
import shutil
import stat
from collections.abc import Container, Iterable, Iterator
from datetime import date
from pathlib import Path

from peerscope.accounts import acting_as, can_act_as

USERS = "users"

_PRIVATE = 0o700


def own_lists(spool: Path) -> list[Path]:
    """The folders that hold this user's days. There are several only if a name was taken."""
    return [folder for uid, folder in _lists(spool, str(os.geteuid())) if uid == os.geteuid()]


def stems_in(lists: Iterable[Path], day: date) -> set[str]:
    """The names of that day's files, without their suffixes."""
    stems = set()
    for folder in lists:
        with contextlib.suppress(FileNotFoundError):
            stems.update(os.listdir(folder / day.isoformat()))
    return stems


def enter(spool: Path, uid: int, day: date, names: Iterable[str]) -> None:
    """For files whose collector did not. A failure only keeps the user from finding them."""
    with contextlib.suppress(OSError), acting_as(uid):
        folder = (own_lists(spool) or [_new_list(spool)])[0] / day.isoformat()
        folder.mkdir(_PRIVATE, exist_ok=True)
        for name in names:
            with contextlib.suppress(FileExistsError):
                os.mknod(folder / Path(name).stem, stat.S_IFREG | 0o600)


def forget_days(spool: Path, kept: Container[str]) -> None:
    """Removes all days but these, from every list that this account can reach."""
    for uid, folder in _lists(spool, ""):
        if can_act_as(uid):
            with contextlib.suppress(OSError, RecursionError), acting_as(uid):
                for day in os.listdir(folder):
                    if day not in kept:
                        shutil.rmtree(folder / day, ignore_errors=True)


def _lists(spool: Path, start: str) -> Iterator[tuple[int, Path]]:
    names = os.listdir(spool / USERS) if (spool / USERS).is_dir() else []
    for name in sorted(one for one in names if one.startswith(start)):
        with contextlib.suppress(OSError):
            status = (spool / USERS / name).lstat()
            if stat.S_ISDIR(status.st_mode) and name.partition(".")[0] == str(status.st_uid):
                yield status.st_uid, spool / USERS / name / "days"


def _new_list(spool: Path) -> Path:
    folder = spool / USERS / str(os.geteuid())
    if os.path.lexists(folder):
        folder = folder.with_suffix(f".{secrets.token_hex(8)}")
    folder.mkdir(_PRIVATE)
    (folder / "days").mkdir(_PRIVATE)
    os.utime(folder, (0, 0))
    return folder / "days"
