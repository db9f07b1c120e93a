"""The marks of peerscope.h, for mpi4py programs. They do nothing unless the profiler is loaded."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_PROCESS = ctypes.CDLL(None)


def _mark(name: str, *texts: str) -> None:
    if function := getattr(_PROCESS, f"peerscope_{name}", None):
        function(*(str(text).encode(errors="backslashreplace") for text in texts))


def phase_begin(name: str) -> None:
    _mark("phase_begin", name)


def phase_end() -> None:
    _mark("phase_end")


def comment(text: str) -> None:
    _mark("comment", text)


def checkpoint_begin() -> None:
    _mark("checkpoint_begin")


def checkpoint_end() -> None:
    _mark("checkpoint_end")


def restart_begin() -> None:
    _mark("restart_begin")


def restart_end() -> None:
    _mark("restart_end")


@contextmanager
def phase(name: str) -> Iterator[None]:
    """`with phase("solve"):`, or `@phase("solve")` on a function."""
    phase_begin(name)
    try:
        yield
    finally:
        phase_end()
