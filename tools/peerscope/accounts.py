"""Root acting as another account, for a file server that does not trust root, as NFS does not."""

import os
import pwd
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

_NO_GROUP = 65534


def can_act_as(uid: int) -> bool:
    return os.getuid() == 0 or os.geteuid() == uid


@contextmanager
def acting_as(uid: int) -> Iterator[None]:
    """With that account's rights, and no others. PermissionError unless `can_act_as` it."""
    before = os.geteuid(), os.getegid(), os.getgroups()
    if uid == before[0]:
        yield
        return
    try:
        _become(uid, *_groups_of(uid))
        yield
    finally:
        if (os.geteuid(), os.getegid(), os.getgroups()) != before:
            _become(*before)


def with_rights_of(uid: int, action: Callable[[], Result]) -> Result:
    """If the action is refused, root tries it again as that account."""
    try:
        return action()
    except PermissionError:
        if os.getuid() != 0 or os.geteuid() == uid:
            raise
    with acting_as(uid):
        return action()


def _become(uid: int, gid: int, groups: list[int]) -> None:
    os.seteuid(0)
    os.setgroups(groups)
    os.setegid(gid)
    os.seteuid(uid)


@cache
def _groups_of(uid: int) -> tuple[int, list[int]]:
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return _NO_GROUP, []
    return entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid)


@cache
def homes_of(user: int) -> list[str]:
    """As the account has it, and as the kernel would show it. None for a system's account at /."""
    try:
        home = pwd.getpwuid(user).pw_dir
    except KeyError:
        return []
    return [one for one in (os.path.normpath(home), os.path.realpath(home)) if one != "/"]
