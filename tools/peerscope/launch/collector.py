"""Talks to a job's collector on this host, if there is one. docs/formats.md has the protocol."""

import contextlib
import os
import socket
from pathlib import Path

_PATIENCE_SECONDS = 3
_LONGEST_ADDRESS = 108


def refresh(run: Path) -> None:
    """Has the collectors of the run's jobs store a snapshot now."""
    for job in (run, *run.glob("job-*/")):
        _call(job, b"!")


def await_end(job: Path) -> None:
    """The collector of a job that has just died needs a moment to store the last counts."""
    _call(job, b"")


def _call(job: Path, request: bytes) -> None:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as line:
        address = f"\0peerscope/{job.stat().st_ino:x}/{job.resolve().name}/{socket.gethostname()}"
        line.settimeout(_PATIENCE_SECONDS)
        line.connect(os.fsencode(address)[:_LONGEST_ADDRESS])
        line.sendall(request)
        line.recv(1)
