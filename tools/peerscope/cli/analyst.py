"""The process that analyses a job for `peerscope run`, so that nothing it does can cost the job's
exit status, or more than a few seconds."""

import contextlib
import gc
import os
import pickle
import resource
import select
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NoReturn

from peerscope.cli import after_profile
from peerscope.launch.folder import RunFolder
from peerscope.launch.process import FORWARDED, die_with_parent

MOST_SECONDS = 4.2
MOST_RUN_BYTES = 100 * 10**6
_MOST_BYTES = 400 * 10**6
_DONE = b"\n"


class CutShortError(Exception):
    pass


class Analyst:
    """It loads its modules while the job is launched, and rests while the job runs."""

    def __init__(self) -> None:
        asked, self._requests = os.pipe()
        self._answers, told = os.pipe()
        self._process = os.fork()
        if self._process == 0:
            os.close(self._requests)
            _serve(os.fdopen(asked, "rb", buffering=0), told)
        os.close(asked)
        os.close(told)

    def __enter__(self) -> "Analyst":
        return self

    def __exit__(self, *_: object) -> None:
        # Where SIGCHLD was ignored, one that has ended is gone, and its number is free.
        with contextlib.suppress(OSError):
            if os.waitpid(self._process, os.WNOHANG)[0] == 0:
                os.kill(self._process, signal.SIGKILL)

    def watch(self, folder: RunFolder) -> None:
        self._send(folder)

    def lines(self, has_profile: bool, figures: bool) -> Iterator[str]:
        """Once the job has ended."""
        self._send((has_profile, figures))
        began, waited, rest = time.monotonic(), self._waited(), b""
        # On a busy machine it gets its few seconds of a processor all the same.
        while (left := MOST_SECONDS + self._waited() - waited + began - time.monotonic()) > 0:
            if not select.select([self._answers], [], [], left)[0]:
                continue
            if not (more := os.read(self._answers, 1 << 16)):
                break
            *lines, rest = (rest + more).split(b"\0")
            yield from map(os.fsdecode, lines)
            if rest == _DONE:
                return
        raise CutShortError

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):
            os.write(self._requests, pickle.dumps(message))

    def _waited(self) -> float:
        with contextlib.suppress(OSError):
            return int(Path(f"/proc/{self._process}/schedstat").read_bytes().split()[1]) / 1e9
        return 0


def _serve(requests: BinaryIO, answers: int) -> NoReturn:
    try:
        for number in FORWARDED:
            signal.signal(number, signal.SIG_IGN)  # those are for the job
        die_with_parent(signal.SIGKILL)
        for descriptor in range(3):
            if descriptor not in (requests.fileno(), answers):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        folder = _load_modules(requests)
        has_profile, figures = pickle.load(requests)
        reserved = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        with contextlib.suppress(ValueError):  # there is a lower limit
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (reserved + _MOST_BYTES, hard))
        for line in after_profile.lines(folder, has_profile, figures):
            os.write(answers, os.fsencode(line) + b"\0")
        os.write(answers, _DONE)
    finally:
        os._exit(0)


def _load_modules(requests: BinaryIO) -> RunFolder:
    """From the moment that a rank is in MPI_Init until the job has ended, it takes no processor."""
    folders: list[RunFolder] = []

    def give_way(*_: object) -> None:
        if not folders and select.select([requests], [], [], 0)[0]:
            folders.append(pickle.load(requests))
        if folders and folders[0].jobs():
            select.select([requests], [], [])
        else:
            signal.setitimer(signal.ITIMER_REAL, 0.005)

    signal.signal(signal.SIGALRM, give_way)
    give_way()
    gc.disable()  # imports make many objects, and no garbage
    with contextlib.suppress(ImportError):
        import peerscope.analyse.diagnosis
        import peerscope.read  # noqa: F401
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    gc.freeze()
    gc.enable()
    return (folders or [pickle.load(requests)])[0]
