"""Read a file that a running job replaces."""

import errno
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

_Result = TypeVar("_Result")
_ATTEMPTS = 10


def despite_replacement(path: Path, read: Callable[[Path], _Result]) -> _Result | None:
    """On NFS an open file goes stale when another host replaces it. None if that never stops."""
    for _ in range(_ATTEMPTS):
        try:
            return read(path)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
    return None
