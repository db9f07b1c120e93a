"""Read a job from the spool's files, which may have been made to mislead a reader that is root."""

import contextlib
import errno
import os
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from peerscope import spool
from peerscope.accounts import with_rights_of
from peerscope.errors import PeerscopeError
from peerscope.model import Job
from peerscope.read.job import Folder, job_of
from peerscope.read.scan import scan_of
from peerscope.read.set_up import user_name
from peerscope.read.sources import Copies, stored
from peerscope.spool import SpooledJob

# Changing accounts is for the whole process, and the parts of a large job are read by threads.
_OPENING = threading.Lock()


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
    sources, copies = [], Copies()
    # Parts first: one goes away only when the job's file has all that it held.
    for name in sorted(found.names, key=spool.is_part, reverse=True):
        path = found.folder / name
        opener = partial(open_spool_file, path, found.uid)
        with contextlib.suppress(FileNotFoundError):
            if spool.is_part(name):
                sources.append(copies.of(path, opener, most_bytes))
                continue
            with opener() as file:
                source = stored(path, os.fstat(file.fileno()), opener)
            sources.append(
                source if most_bytes < 0 else replace(source, size=min(source.size, most_bytes))
            )
    if not sources:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(found.path))
    scan, files = scan_of(sources, by_time=True)
    if scan is None:
        raise PeerscopeError(f"{found.path} holds no whole snapshot")
    # A part has the remains of older snapshots between its whole ones.
    damage = [(one.path, size) for one, size in files.damage() if not one.is_live]
    launch = replace(scan.launch(), number=1)
    job = job_of(
        scan, Folder(Path(os.devnull), damage), [launch], launch, [one.path for one in sources]
    )
    launch = replace(job.launch, user=user_name(found.uid))
    job = replace(job, launch=launch, launches=[launch], folder=found.path)
    return job, bool(damage) and not job.recorded.all()


@contextlib.contextmanager
def open_spool_file(path: Path, uid: int) -> Iterator[BinaryIO]:
    """Only if it is still a plain file of that user's."""

    def opener(name: str, flags: int) -> int:
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with _OPENING:
            return with_rights_of(uid, lambda: os.open(name, flags))

    with open(path, "rb", opener=opener) as file:
        status = os.fstat(file.fileno())
        if fault := spool.fault_of(status) or ("another user's" if status.st_uid != uid else None):
            raise SwappedError(f"{path} is {fault}")
        yield file
