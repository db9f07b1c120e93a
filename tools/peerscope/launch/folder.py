"""Claims a run folder before the job starts, and looks at what the job left in it."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from peerscope.errors import PeerscopeError
from peerscope.refusals import REFUSALS
from peerscope.spec.stored import HEADERS, NUMBERS

DESCRIPTION = "run.json"


@dataclass(frozen=True)
class RunFolder:
    # As the user wrote it.
    name: str
    path: Path
    made_by_us: bool
    resumed: bool = False
    earlier_jobs: frozenset[Path] = frozenset()

    def jobs(self) -> list[Path]:
        """Those of this launch."""
        return sorted(set(self.path.glob("job-*/")) - self.earlier_jobs)

    def first_job(self) -> int:
        """The number that readers give to the first job of this launch."""
        if not self.earlier_jobs:
            return 1
        own = min(filter(None, map(_order_of, self.jobs())), default=None)
        earlier = filter(None, map(_order_of, self.earlier_jobs))
        return 1 + sum(own is None or order < own for order in earlier)

    def release(self) -> None:
        """Frees the name of a run that recorded nothing, so that the user can try again."""
        with contextlib.suppress(OSError):
            for job in self.jobs():
                for refusal in job.glob(REFUSALS):
                    refusal.unlink()
                job.rmdir()
        if self.resumed:
            return
        with contextlib.suppress(OSError):
            (self.path / DESCRIPTION).unlink()
            if self.made_by_us:
                self.path.rmdir()


def claim_folder(
    name: str | None, command: Sequence[str], settings: Mapping[str, str]
) -> RunFolder:
    """Creates the folder and its run.json. Of two runs that want one name, only one gets it."""
    if name == "":
        raise PeerscopeError("the name after -o is empty.")
    try:
        folder = _make_new() if name is None else _make(name)
        if any(folder.path.glob("job-*/*.snap")):
            raise FileExistsError
        _describe(folder, command, settings)
    except FileExistsError:
        raise PeerscopeError(
            f"{name} already holds a run. Choose another folder with -o, or remove it."
        ) from None
    except OSError as error:
        raise PeerscopeError(
            f"cannot write to {name or 'the current folder'}: {error.strerror}. "
            "Choose another folder with -o."
        ) from None
    return folder


def _make(name: str) -> RunFolder:
    path = Path(name).absolute()
    existed = path.is_dir()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise PeerscopeError(f"{name} is not a folder. Choose another name with -o.") from None
    return RunFolder(name, path, made_by_us=not existed)


def _make_new() -> RunFolder:
    stem = name = time.strftime("peerscope-%Y%m%d-%H%M%S")
    numbers = itertools.count(2)
    while True:
        try:
            os.mkdir(name)
        except FileExistsError:
            name = f"{stem}-{next(numbers)}"
        else:
            return RunFolder(name, Path(name).absolute(), made_by_us=True)


def _describe(folder: RunFolder, command: Sequence[str], settings: Mapping[str, str]) -> None:
    description = {"format": 1, "command": list(command)} if command else {"format": 1}
    try:
        with open(folder.path / DESCRIPTION, "x") as file:
            print(json.dumps(description | ({"settings": settings} if settings else {})), file=file)
    except FileExistsError:
        raise
    except OSError:
        folder.release()
        raise


@dataclass(frozen=True)
class Progress:
    # 0 if the job left no snapshot.
    ranks: int
    # Those with any snapshot, and those that reached MPI_Finalize.
    seen: int
    finished: int
    # The profiler ran in an MPI job, and the components did not.
    lacks_traffic: bool = False


def progress_of(job: Path) -> Progress:
    """Reads little but headers, to be quick at any size. Judging snapshots is the reader's job."""
    types = NUMBERS["SnapshotType"]
    ranks, counted, finished = 0, set(), set()
    for state, rank, size, *_ in _snapshots(job):
        ranks = size
        if state != types["profiler"]:
            counted.add(rank)
        if state == types["final"]:
            finished.add(rank)
    if counted:
        return Progress(ranks, len(counted), len(finished))

    timed, uses_mpi = set(), False
    for _, rank, *_, body in _snapshots(job, whole=True):
        timed.add(rank)
        uses_mpi |= b"caveat=Traffic is missing" in body
        if b"finalized=1\0" in body:
            finished.add(rank)
    # A program without MPI is one rank, and has no MPI_Finalize to reach.
    return Progress(ranks, len(timed), len(finished if uses_mpi or ranks > 1 else timed), uses_mpi)


def ranks_without_times(job: Path) -> int:
    """Those of which the profiler has left nothing at all."""
    headers = [header[:3] for header in _snapshots(job)]
    timed = {rank for state, rank, _ in headers if state == NUMBERS["SnapshotType"]["profiler"]}
    return headers[0][2] - len(timed) if headers else 0


def _order_of(job: Path) -> tuple[bool, int, Path] | None:
    """As readers number jobs: by their start, but programs without MPI last."""
    if (first := next(_snapshots(job, whole=True), None)) is None:
        return None
    return b"without_mpi=1\0" in first.body, min(one.started for one in _snapshots(job)), job


class _Snapshot(NamedTuple):
    state: int
    rank: int
    ranks: int
    started: int
    body: bytes


def _snapshots(job: Path, whole: bool = False) -> Iterator[_Snapshot]:
    """The body, which follows the header, is read only if `whole`."""
    layout = HEADERS["snapshot"]
    for node in job.glob("*.snap"):
        with contextlib.suppress(OSError), open(node, "rb") as file:
            while len(header := file.read(layout.struct.size)) == layout.struct.size:
                magic, _, length, _, state, rank, size, started, _ = layout.struct.unpack(header)
                if magic != layout.magic or length < layout.struct.size:
                    break
                body = file.read(length - layout.struct.size) if whole else b""
                yield _Snapshot(state, rank, size, started, body)
                file.seek(length - layout.struct.size - len(body), os.SEEK_CUR)
