"""Runs the job so that peerscope seems not to be there: same streams, signals and exit status."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
from collections.abc import Mapping, Sequence

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
_PR_SET_PDEATHSIG = 1


def original_environment() -> dict[str, str]:
    """The environment as the user gave it: in the C locale, Python adds LC_CTYPE to its own."""
    environment = dict(os.environ)
    with open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
    environment.pop("LC_CTYPE", None)
    if b"LC_CTYPE" in given:
        environment["LC_CTYPE"] = os.fsdecode(given[b"LC_CTYPE"])
    return environment


def die_with_parent(number: int = signal.SIGTERM) -> None:
    """For a child, before it starts. SIGKILL cannot be forwarded, and must not leave it running."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def supervise(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Returns the command's status, or minus the signal that killed it."""
    awaited = {signal.SIGCHLD, *FORWARDED}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare_job() -> None:
        die_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    witness = _start_witness()
    try:
        job = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare_job)
        while job.poll() is None:
            number = signal.sigwait(awaited)
            if number == signal.SIGCHLD:
                continue
            with contextlib.suppress(subprocess.TimeoutExpired):
                witness.wait(timeout=0.2)
            if witness.returncode != -number:
                job.send_signal(number)
            if witness.returncode is not None:
                witness = _start_witness()
        return job.returncode
    finally:
        witness.communicate()
        # What arrived as the job ended was meant for the job.
        while signal.sigtimedwait(awaited, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_witness() -> "subprocess.Popen[bytes]":
    """An idle process whose death shows that a signal went to the whole process group.

    Ctrl-C, `timeout` and batch systems signal the group, so the job has had the signal already. A
    second one would make mpirun quit without ending its ranks.
    """

    def prepare() -> None:
        _forbid_core_dump()
        for number in FORWARDED:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    return subprocess.Popen(
        ["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, preexec_fn=prepare
    )


def end_like(status: int) -> int:
    """Dies of the job's signal, if it had one: a shell tells that from an exit status."""
    if status >= 0:
        return status
    _forbid_core_dump()
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status


def _forbid_core_dump() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
