"""Claims a run folder before the job starts."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.outcome import order_of
from peerscope.refusals import REFUSALS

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
        own = min(filter(None, map(order_of, self.jobs())), default=None)
        earlier = filter(None, map(order_of, self.earlier_jobs))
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
    if batch_id := os.environ.get("SLURM_JOB_ID"):
        description["batch_id"] = batch_id
    try:
        with open(folder.path / DESCRIPTION, "x") as file:
            print(json.dumps(description | ({"settings": settings} if settings else {})), file=file)
    except FileExistsError:
        raise
    except OSError:
        folder.release()
        raise
