"""Read a job from the spool's files, which may have been made to mislead a reader that is root."""

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from peerscope import spool
from peerscope.accounts import with_rights_of
from peerscope.errors import PeerscopeError
from peerscope.model import Job
from peerscope.read.run_folder import job_of_snapshots
from peerscope.read.set_up import user_name
from peerscope.snapshots import Snapshot, State, split_snapshots
from peerscope.spool import SpooledJob

# The other types would lead to the files that they name.
_SELF_CONTAINED = (State.RUNNING, State.FINAL, State.STACKS)


class SwappedError(PeerscopeError):
    """A file is no longer what the listing saw."""


def is_spool_file(path: Path) -> bool:
    return path.suffix in (".run", ".part") and path.is_file()


def read_spool_file(path: Path) -> Job:
    """The job of which this is a file. A copy under another name stands alone."""
    path = path.resolve()
    uid = path.stat().st_uid
    found = SpooledJob(path.parent, uid, "", [path.name])
    if name := spool.FILE_NAME.fullmatch(path.name):
        jobs = spool.list_jobs(path.parent, f".{name['launch']}.").jobs
        found = next((one for one in jobs if (one.uid, one.launch) == (uid, name["launch"])), found)
    return read_spooled_job(found)[0]


def read_spooled_job(found: SpooledJob, most_bytes: int = -1) -> tuple[Job, bool]:
    """Also whether damage has cost the job a rank. FileNotFoundError if all its files have gone."""
    snapshots: list[Snapshot] = []
    damage, inputs = [], []
    # Parts first: one goes away only when the job's file has all that it held.
    for name in sorted(found.names, key=spool.is_part, reverse=True):
        path = found.folder / name
        with contextlib.suppress(FileNotFoundError):
            whole, damaged = split_snapshots(path, _bytes_of(path, found.uid, most_bytes))
            inputs.append(path)
            snapshots += (one for one in whole if one.state in _SELF_CONTAINED)
            # A part has the remains of older snapshots between its whole ones.
            if damaged and not spool.is_part(name):
                damage.append((path, damaged))
    if not inputs:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(found.path))
    if all(one.state == State.STACKS for one in snapshots):
        raise PeerscopeError(f"{found.path} holds no whole snapshot")
    snapshots.sort(key=lambda one: one.taken)
    job = job_of_snapshots(snapshots, damage, inputs)
    launch = replace(job.launch, user=user_name(found.uid))
    job = replace(job, launch=launch, launches=[launch], folder=found.path)
    return job, bool(damage) and not job.recorded.all()


@contextlib.contextmanager
def open_spool_file(path: Path, uid: int) -> Iterator[BinaryIO]:
    """Only if it is still a plain file of that user's."""

    def opener(name: str, flags: int) -> int:
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        return with_rights_of(uid, lambda: os.open(name, flags))

    with open(path, "rb", opener=opener) as file:
        status = os.fstat(file.fileno())
        if fault := spool.fault_of(status) or ("another user's" if status.st_uid != uid else None):
            raise SwappedError(f"{path} is {fault}")
        yield file


def _bytes_of(path: Path, uid: int, most: int) -> bytes:
    with open_spool_file(path, uid) as file:
        size = os.fstat(file.fileno()).st_size
        return file.read(size if most < 0 else min(size, most))
