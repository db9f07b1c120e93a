"""From a batch job's number or a user to runs, by the names and owners of the spool's files."""

import os
import pwd
import re
from collections.abc import Iterator
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.own_lists import own_lists
from peerscope.site.folders import require_spool
from peerscope.spool import day_folder, days_of, list_jobs

# 1234, Slurm's 1234_5 and 1234.0, PBS's 1234[5].server and 1234[].server, LSF's 1234[5].
_BATCH_ID = re.compile(r"(\d+)(?:_(\d+)|\[(\d*)\])?(?:\..*)?", re.ASCII)


def find(spool: Path, batch_id: str | None, user: str | None) -> Iterator[Path]:
    """One path for each launch, oldest first. Only root finds the runs of others."""
    require_spool(spool)
    number = "" if batch_id is None else _as_in_names(batch_id)
    uid = (os.geteuid() or None) if user is None else _uid_of(user)
    if os.geteuid() not in (0, uid):
        raise PeerscopeError(f"the runs of {user} are private. Leave out --user for your own.")
    lists = own_lists(spool)
    for day in days_of(spool):
        jobs = list_jobs(day_folder(spool, day), number, lists).jobs
        for job in sorted(jobs, key=lambda one: one.changed):
            if uid in (None, job.uid) and (not number or _is_of(job.path.name, number)):
                yield job.path


def _as_in_names(batch_id: str) -> str:
    if not (match := _BATCH_ID.fullmatch(batch_id.strip())):
        raise PeerscopeError(f"{batch_id!r} is not a batch job's number, such as 1234 or 1234_5.")
    return "_".join(filter(None, match.groups()))


def _is_of(name: str, number: str) -> bool:
    """An array's number stands for all its tasks."""
    return any(number in (one, one.partition("_")[0]) for one in name.split(".")[0].split("+"))


def _uid_of(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        if user.isdecimal():
            return int(user)
        raise PeerscopeError(
            f"there is no user {user!r}. For a former one, give the uid."
        ) from None
