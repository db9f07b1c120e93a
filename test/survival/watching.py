"""Jobs that run in the background while a test watches them or does them harm."""

import contextlib
import os
import signal
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import peerscope
from peerscope.errors import PeerscopeError
from support.job import Job
from support.patience import eventually

# By default mpirun sleeps for a second or two before it ends the ranks of a failed job.
QUICK_END = {"OMPI_MCA_odls_base_sigkill_timeout": 0}


class Progress(NamedTuple):
    process: int
    parent: int
    steps: int


def progress(folder, rank):
    with contextlib.suppress(OSError, struct.error):
        return Progress(*struct.unpack("3q", (folder / f"progress.{rank}").read_bytes()))
    return Progress(0, 0, 0)


def collectors(folder):
    """The processes that collect for the run in this folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            program, _, rest = os.fsdecode(path.read_bytes()).partition("\0")
            if program.endswith("/peerscope-collector") and rest.startswith(f"{folder}/run/"):
                found.append(int(path.parent.name))
    return found


def kill(processes, number=signal.SIGKILL):
    for process in processes:
        assert process > 1
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


class Background:
    """`with Background(run, ...) as job`, with the arguments of the run fixture."""

    def __init__(self, run, program, ranks, args=(), *, env=None, **options):
        self.folder = options.pop("folder", None) or run.new_folder()
        self.ranks = ranks
        self.so_far = Job(run.peerscope, self.folder, ranks, None, "", "")
        command = run.command(program)
        env = {**QUICK_END, **(env or {})}
        self._pool = ThreadPoolExecutor(1)
        self._future = self._pool.submit(
            run, command, ranks, args, folder=self.folder, env=env, check=False, **options
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        (self.folder / "stop").touch()
        with contextlib.suppress(Exception):
            if not self._future.done():
                self.signal_mpirun(signal.SIGTERM)
        self._pool.shutdown()

    def steps(self):
        return [progress(self.folder, rank).steps for rank in range(self.ranks)]

    def processes(self):
        return [progress(self.folder, rank).process for rank in range(self.ranks)]

    def until(self, condition, what):
        def met():
            over = self._future.done()
            result = condition()
            assert result or not over, f"ended before {what}: {self._future.result().stderr}"
            return result

        return eventually(met, what)

    def reach(self, steps):
        self.until(lambda: min(self.steps()) >= steps, f"step {steps}")

    def await_snapshot(self, condition):
        def loaded():
            with contextlib.suppress(PeerscopeError):
                job = peerscope.load(self.folder / "run")
                return job if condition(job) else None

        return self.until(loaded, "a snapshot")

    def signal_mpirun(self, number):
        kill([progress(self.folder, 0).parent], number)

    def result(self):
        return self._future.result()

    def finish(self):
        (self.folder / "stop").touch()
        return self.result()
