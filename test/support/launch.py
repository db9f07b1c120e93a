"""Starts mpirun jobs, under peerscope or not."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.job import Job
from support.programs import Programs
from support.scenario import Scenario

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    # Probing for these networks takes longer than most test jobs.
    "OMPI_MCA_mtl": "^ofi,psm,psm2",
    "UCX_TLS": "self,sm",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
OUTPUT_APART = ["sh", "-c", 'exec "$@" >stdout.$PMIX_RANK 2>stderr.$PMIX_RANK', "sh"]
PROF_FILES = {"pml_monitoring_enable_output": 3, "pml_monitoring_filename": "out"}


def execute(command, folder, env=None, timeout=60):
    """Runs a command in the tests' environment. A hang fails the test and leaves no process."""
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=folder,
        env={**os.environ, **ENVIRONMENT, **{k: str(v) for k, v in (env or {}).items()}},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            # SIGTERM first: only mpirun knows the ranks, which have process groups of their own.
            os.killpg(process.pid, signal.SIGTERM)
            try:
                stdout, stderr = process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                stdout = stderr = ""
            pytest.fail(f"hung: {shlex.join(process.args)}\n{stdout}\n{stderr}", pytrace=False)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@dataclass(frozen=True)
class Launcher:
    peerscope: Path
    programs: Programs
    sources: Path
    new_folder: Callable[[], Path]
    options: list[str]

    def command(self, program, flags=()):
        """The words that start `program`, which is compiled if need be."""
        if isinstance(program, list):
            return program
        if isinstance(program, Scenario):
            program = self.programs.save(program.source())
        source = program if isinstance(program, Path) else Programs.find(program, self.sources)
        return self.programs.command(source, flags)

    def __call__(
        self,
        program,
        ranks=None,
        args=(),
        *,
        options=(),
        mca=None,
        env=None,
        flags=(),
        mpirun=(),
        wrapper=(),
        via="run",
        prof=False,
        apart=False,
        folder=None,
        check=True,
        timeout=60,
    ):
        """Runs one job in a folder of its own and returns the Job.

        program  the name of a source in programs/ beside the test or in test/mpi/programs,
                 the Path of a source, a Scenario, or a ready command as a list
        ranks    2 unless given, or those of the Scenario
        options  for `peerscope run` or `peerscope env`
        mca      MCA parameters, given on mpirun's command line
        env      environment variables for the whole command
        flags    for the compiler
        mpirun   more options for mpirun
        wrapper  words in front of the whole command
        via      "run", "env", or None for a job without peerscope
        prof     also write out.RANK.prof
        apart    keep each rank's output in stdout.RANK and stderr.RANK, as mpirun splices lines
        folder   the working folder, if the test has prepared one; the run folder is its run/
        check    fail unless the job exits with 0
        """
        ranks = ranks or getattr(program, "ranks", 2)
        folder = folder or self.new_folder()
        settings = {**(PROF_FILES if prof else {}), **(mca or {})}
        command = [*MPIRUN, "-n", ranks, *mpirun]
        for name, value in settings.items():
            command += ["--mca", name, value]
        command += [*(OUTPUT_APART if apart else []), *self.command(program, flags), *args]

        choices = ["-o", "run", *self.options, *map(str, options)]
        if via == "run":
            command = [self.peerscope, "run", *choices, "--", *command]
        elif via == "env":
            # Asked apart, so that the job's stderr holds only what the job said.
            exports = execute([self.peerscope, "env", *choices], folder, env)
            assert exports.returncode == 0, exports.stderr
            command = ["sh", "-ec", f'{exports.stdout}\nexec "$@"', "sh", *command]

        done = execute([*wrapper, *command], folder, env, timeout)
        if check and done.returncode:
            pytest.fail(
                f"status {done.returncode} in {folder}: {shlex.join(done.args)}\n"
                f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}",
                pytrace=False,
            )
        return Job(self.peerscope, folder, ranks, done.returncode, done.stdout, done.stderr)
