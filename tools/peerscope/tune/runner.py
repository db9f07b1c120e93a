"""Runs the job once, with a change."""

import argparse
import contextlib
import os
import select
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch import collector
from peerscope.launch.options import add_options
from peerscope.launch.prepare import prepare
from peerscope.launch.process import die_with_parent
from peerscope.model import Job
from peerscope.model.change import Change
from peerscope.read import load_each
from peerscope.tune.command import changed, rules_file

# A launcher takes a few seconds to end its ranks.
_GRACE_SECONDS = 8


@dataclass(frozen=True)
class Outcome:
    folder: Path
    command: Sequence[str]
    seconds: float
    status: int | None  # None if it was ended for taking too long
    jobs: Sequence[Job]  # each launch that it made


class Runner:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder
        self.major = 4
        self._runs = 0
        self._input = self._keep_input()

    def _keep_input(self) -> Path:
        """Every run gets the same standard input. A terminal is kept for our own question."""
        with contextlib.suppress(OSError):
            mode = os.fstat(0).st_mode
            if stat.S_ISREG(mode) or (stat.S_ISFIFO(mode) and select.select([0], [], [], 0.3)[0]):
                with (
                    open(0, "rb", closefd=False) as given,
                    (self.folder / "input").open("wb") as kept,
                ):
                    shutil.copyfileobj(given, kept)
                return self.folder / "input"
        return Path(os.devnull)

    def command_with(self, change: Change, name: str = "rules.conf") -> list[str]:
        """It writes the rules file, if the change has one."""
        rules = self.folder.absolute() / name
        if change.rules:
            rules.write_text(rules_file(change.rules))
        return changed(self.command, change, rules, self.major)

    def __call__(self, change: Change, limit: float | None) -> Outcome:
        self._runs += 1
        folder = self.folder / f"{self._runs:02}"
        folder.mkdir()
        command = self.command_with(change, f"{folder.name}/rules.conf")
        parser = argparse.ArgumentParser()
        add_options(parser)
        launch = prepare(parser.parse_args([f"--output={folder}"]), command)
        with (
            self._input.open("rb") as source,
            (folder / "stdout").open("wb") as output,
            (folder / "stderr").open("wb") as errors,
        ):
            began = time.monotonic()
            try:
                process = subprocess.Popen(
                    launch.plan.command,
                    env={**launch.user.environment, **launch.plan.variables},
                    stdin=source,
                    stdout=output,
                    stderr=errors,
                    start_new_session=True,
                    preexec_fn=die_with_parent,
                )
            except OSError as error:
                raise PeerscopeError(f"cannot start {command[0]}: {error.strerror}.") from None
            status = _await(process, limit)
            seconds = time.monotonic() - began
        jobs = []
        for job in launch.folder.jobs():
            collector.await_end(job)
        if status == 0:
            with contextlib.suppress(PeerscopeError):
                jobs = [job for _, job in load_each(folder)]
        return Outcome(folder, command, seconds, status, jobs)


def _await(process: "subprocess.Popen[bytes]", limit: float | None) -> int | None:
    """Popen.wait looks only every 50 ms if it has a limit, so an alarm stands in for that."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0 if limit is None else max(limit, 0.01))
        status = process.wait()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except TimeoutError:
        return None
    else:
        return status
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """A script may end before the launcher that it has started, which is in the same group."""
    if process.poll() is not None:
        return
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
