"""Summarises jobs in other processes, which the kernel ends if one takes too much."""

import contextlib
import errno
import gc
import multiprocessing
import os
import resource
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from peerscope import progress, spool
from peerscope.accounts import homes_of
from peerscope.analyse.job_summary import summarise, summarise_outline
from peerscope.model.site import JobSummary
from peerscope.read.outline import read_outline
from peerscope.read.spool import SwappedError, read_spooled_job
from peerscope.snapshots import NewerFormatError, TooLargeError
from peerscope.spool import SpooledJob

TOO_LARGE = "too large"
TOO_SLOW = "too slow to read"
DAMAGED = "damaged"
UNREADABLE = "unreadable"
NOT_ANALYSED = "not analysed"

# Of a job's files, about a tenth stays in memory.
_FILE_BYTES_PER_BYTE = 5
# A worker whose caches hold more of earlier jobs than this is replaced.
_MOST_KEPT_BYTES = 200 * 10**6
_LONGEST_JOB_SECONDS = 366 * 86400
_MOST_CORES = 2**31


class Outcome(NamedTuple):
    """It has neither if the files have gone, and both if there is only an outline."""

    summary: JobSummary | None = None
    skipped: str | None = None  # the reason


@dataclass(frozen=True)
class Limits:
    """For one job."""

    memory_bytes: int = 4 * 10**9
    seconds: float = 5  # of a processor; and as many again for each 10 MB

    @property
    def file_bytes(self) -> int:
        return self.memory_bytes * _FILE_BYTES_PER_BYTE

    def memory_for(self, job: SpooledJob) -> int:
        """A small file that claims a huge job does not get it all."""
        return min(self.memory_bytes // 8 + 32 * job.size, self.memory_bytes)

    def seconds_for(self, job: SpooledJob) -> float:
        return self.seconds * (1 + job.size / 10**7)


_Read = Callable[[SpooledJob, Limits], Outcome]


class Workers:
    """They start when they are first needed, and end when their pipe closes."""

    def __init__(self, count: int, limits: Limits) -> None:
        self._count = count
        self._limits = limits
        self._processes: dict[Connection, multiprocessing.process.BaseProcess] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)

    def summarise(self, jobs: Iterable[SpooledJob]) -> Iterator[tuple[SpooledJob, Outcome]]:
        """In any order."""
        reasons = {}
        to_outline = []
        for job, outcome in self._each(jobs, _read_whole, self._limits):
            if outcome.skipped in (TOO_LARGE, TOO_SLOW, NOT_ANALYSED):
                to_outline.append(job)
                reasons[job.uid, job.launch] = outcome.skipped
            else:
                yield job, outcome
        for job, (summary, failure) in self._each(to_outline, _read_outline, Limits()):
            # Whatever has kept a real job out of the index must also keep it from being pruned.
            is_known = failure in (None, DAMAGED)
            yield job, Outcome(summary, reasons[job.uid, job.launch] if is_known else UNREADABLE)

    def _each(
        self, jobs: Iterable[SpooledJob], read: _Read, limits: Limits
    ) -> Iterator[tuple[SpooledJob, Outcome]]:
        idle = list(self._processes)
        busy: dict[Connection, SpooledJob] = {}

        def collect() -> Iterator[tuple[SpooledJob, Outcome]]:
            ready = wait(list(busy))
            for pipe in [one for one in busy if one in ready]:
                try:
                    outcome, is_bloated = pipe.recv()
                    if is_bloated:
                        self._stop(pipe)
                    else:
                        idle.append(pipe)
                except (EOFError, ConnectionError):
                    is_slow = self._stop(pipe) == -signal.SIGPROF
                    outcome = Outcome(skipped=TOO_SLOW if is_slow else TOO_LARGE)
                yield busy.pop(pipe), outcome

        for job in jobs:
            done = list(collect()) if len(busy) == self._count else []
            pipe = idle.pop() if idle else self._start()
            pipe.send((job, read, limits))
            busy[pipe] = job
            yield from done
        while busy:
            yield from collect()

    def _start(self) -> Connection:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        arguments = theirs, [ours, *self._processes]
        self._processes[ours] = context.Process(target=_serve, args=arguments)
        self._processes[ours].start()
        theirs.close()
        return ours

    def _stop(self, pipe: Connection) -> int | None:
        process = self._processes.pop(pipe)
        pipe.close()
        process.kill()
        process.join()
        return process.exitcode


def _serve(pipe: Connection, parents: Iterable[Connection]) -> None:
    for parent in parents:
        parent.close()
    gc.freeze()  # or each full collection would go through all of SciPy
    progress.terminal.set(None)
    warnings.simplefilter("ignore")  # NumPy's, on made-up figures
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    at_first, (inherited, hard) = _reserved_bytes(), resource.getrlimit(resource.RLIMIT_AS)

    def allow(most: int) -> None:
        most = most if inherited == resource.RLIM_INFINITY else min(most, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (most, hard))

    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            job, read, limits = pipe.recv()
            allow(_reserved_bytes() + limits.memory_for(job))
            signal.setitimer(signal.ITIMER_PROF, limits.seconds_for(job))
            outcome = _outcome_of(job, read, limits)
            signal.setitimer(signal.ITIMER_PROF, 0)
            pipe.send((outcome, _reserved_bytes() > at_first + _MOST_KEPT_BYTES))


def _reserved_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[0]) * os.sysconf("SC_PAGESIZE")


def _outcome_of(found: SpooledJob, read: _Read, limits: Limits) -> Outcome:
    try:
        outcome = read(found, limits)
    except FileNotFoundError:
        return Outcome()
    except OSError as error:
        return Outcome(skipped=spool.LINK if error.errno == errno.ELOOP else UNREADABLE)
    except SwappedError:
        return Outcome(skipped=spool.NOT_A_FILE)
    except NewerFormatError:
        return Outcome(skipped=UNREADABLE)
    except (MemoryError, TooLargeError):
        return Outcome(skipped=TOO_LARGE)
    except Exception:  # whatever a made-up file can provoke, the other jobs must be indexed
        return Outcome(skipped=DAMAGED)
    is_possible = outcome.summary is None or _is_possible(outcome.summary)
    return outcome if is_possible else Outcome(skipped=DAMAGED)


def _read_whole(found: SpooledJob, limits: Limits) -> Outcome:
    if found.size > limits.file_bytes:
        return Outcome(skipped=TOO_LARGE)
    job, is_damaged = read_spooled_job(found, limits.file_bytes)
    if is_damaged:
        return Outcome(skipped=DAMAGED)
    try:
        return Outcome(summarise(job, homes_of(found.uid)))
    except MemoryError:
        raise
    except Exception:  # the fault may be ours, and must not cost the job its core-hours
        return Outcome(skipped=NOT_ANALYSED)


def _read_outline(found: SpooledJob, _: Limits) -> Outcome:
    try:
        outline = read_outline(found)
        return Outcome(summarise_outline(outline)) if outline else Outcome(skipped=DAMAGED)
    except Exception:  # it has found no damage, and the files must stay
        return Outcome(skipped=UNREADABLE)


def _is_possible(job: JobSummary) -> bool:
    """Comparisons with NaN fail too."""
    figures = [job.mpi_core_hours, *(one.lost_core_hours or 0 for one in job.causes)]
    return (
        0 <= job.seconds <= _LONGEST_JOB_SECONDS
        and job.cores < _MOST_CORES
        and all(0 <= one <= job.core_hours for one in figures)
    )
