"""Which files a job has written."""

import contextlib
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_MOST_ENTRIES = 200_000


def written_since(mark: Path, command: Sequence[str], observed: Iterable[str]) -> list[Path]:
    """Under the working folder, what the command names, and what the ranks were seen to use.

    `mark` was made just before, in the folder that is left out, so its time is a file system's.
    """
    since, own = mark.stat().st_mtime_ns, {_identity(mark.parent.stat())}
    # A batch job's output, or a shell's redirection, has what we have said ourselves.
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            own.add(_identity(os.fstat(descriptor)))
    named = [word.rpartition("=")[2] for word in command[1:]]
    places = [".", *observed, *(word for word in named if word.strip("/"))]
    return sorted(Path(path) for path, time in _files(places, own) if time >= since)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _files(places: Iterable[str], seen: set[tuple[int, int]]) -> Iterator[tuple[str, int]]:
    """With the time of their last change. The nearest come first, since there is a limit."""
    waiting = deque(places)
    while waiting and len(seen) < _MOST_ENTRIES:
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path := waiting.popleft())
            if _identity(status) in seen or os.path.realpath(path).startswith(("/proc", "/sys")):
                continue
            seen.add(_identity(status))
            if stat.S_ISDIR(status.st_mode):
                waiting += (entry.path for entry in os.scandir(path))
            elif stat.S_ISREG(status.st_mode):
                yield path, status.st_ctime_ns
