"""Talks to a job's collectors on this host, if it has any. docs/run-folder.md has the protocol."""

import contextlib
import os
import re
import socket
import time
from pathlib import Path

_PATIENCE_SECONDS = 3


def refresh(run: Path) -> None:
    """Has the collectors of the run's jobs store a snapshot now."""
    for job in (run, *run.glob("job-*/")):
        _call(job, b"!")


def await_end(job: Path) -> None:
    """The collector of a job that has just died needs a moment to store the last counts."""
    _call(job, b"")


def _call(job: Path, request: bytes) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with contextlib.ExitStack() as stack:
        lines = []
        for address in _addresses(job):
            with contextlib.suppress(OSError):
                line = stack.enter_context(socket.socket(socket.AF_UNIX))
                line.setblocking(False)
                line.connect(address)
                line.sendall(request)
                lines.append(line)
        for line in lines:
            with contextlib.suppress(OSError):
                line.settimeout(max(deadline - time.monotonic(), 0))
                line.recv(1)


def _addresses(job: Path) -> set[bytes]:
    """Each container has a collector of its own, whose name only the kernel's list tells."""
    try:
        start = os.fsencode(f"peerscope/{job.stat().st_ino:x}/{job.resolve().name}")
        listed = Path("/proc/net/unix").read_bytes()
    except OSError:
        return set()
    names = re.findall(rb" @(%s[+/].*)" % re.escape(start), listed)
    return {b"\0" + name for name in names}
