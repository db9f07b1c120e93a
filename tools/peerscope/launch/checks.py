"""The checks of `peerscope doctor`."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Literal

from peerscope.errors import PeerscopeError
from peerscope.launch import ping
from peerscope.launch.diagnose import component_faults, launcher_fault
from peerscope.launch.folder import claim_folder
from peerscope.launch.installation import Installation, find_installation
from peerscope.launch.openmpi import Launcher, OpenMpi
from peerscope.launch.options import PROFILE
from peerscope.launch.parameters import PREFIX
from peerscope.launch.plan import plan_job
from peerscope.outcome import Outcome, outcome_of
from peerscope.snapshots import State, split_snapshots

JOB_SECONDS = 120
# Each with what its absence means.
PACKAGES = {
    "numpy": "no run can be read",
    "matplotlib": "plots fail",
    "scipy": "some analyses fail",
    "jinja2": "HTML reports fail",
}


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "FAIL"]
    text: str


def examine() -> Iterator[Finding]:
    yield from _recording()
    for package, commands in PACKAGES.items():
        try:
            version = import_module(package).__version__
        except ImportError as error:
            yield Finding(
                "FAIL",
                f"{sys.executable} cannot import {package} ({error}), so {commands} here. "
                f"Recording does not need it. Install it: {sys.executable} -m pip install --user "
                f"{package}, or Debian's python3-{package}.",
            )
        else:
            yield Finding("ok", f"{package} {version}, in {sys.executable}")
    yield _scotch()


def _scotch() -> Finding:
    try:
        from peerscope.external import scotch
    except ImportError:
        return Finding("note", "Scotch cannot be checked, or used, without the packages above.")
    if scotch.program() is None:
        return Finding(
            "note",
            "there is neither scotch_gmap nor gmap on PATH, so `peerscope place` fails and reports "
            "propose no placement. Install the package scotch, of Debian or conda-forge.",
        )
    try:
        scotch.check()
    except PeerscopeError as error:
        return Finding("FAIL", f"`peerscope place` will fail: {error}")
    return Finding("ok", f"Scotch's {scotch.program()} partitions a graph")


def _recording() -> Iterator[Finding]:
    try:
        installation = find_installation()
    except PeerscopeError as error:
        yield Finding("FAIL", str(error))
        return
    where = "is built into" if installation.in_tree else f"in {installation.libraries} is built for"
    yield Finding("ok", f"peerscope {where} Open MPI {installation.openmpi_version}")
    if installation.no_components:
        yield Finding(
            "note",
            "traffic is missing: peerscope was built without its components. It measures times, "
            f"the critical path and the trace. {installation.no_components}",
        )

    if shutil.which("mpirun") is None:
        yield Finding(
            "FAIL",
            "there is no mpirun on PATH. Load your site's Open MPI module, "
            f"or add {installation.openmpi_bindir} to PATH.",
        )
        return
    launcher = Launcher.ask("mpirun")
    fault = launcher_fault(installation, launcher)
    openmpi = OpenMpi.on_path() if launcher.openmpi_version else None
    if fault:
        yield Finding("FAIL", fault)
    elif openmpi is None:
        yield Finding("FAIL", f"there is no working ompi_info beside {launcher.path}.")
    else:
        yield Finding("ok", f"{launcher.path} is Open MPI {openmpi.version}")
    if openmpi is None:
        return

    if not fault:
        with tempfile.TemporaryDirectory(prefix="peerscope-doctor-") as scratch:
            try:
                yield (counting := _two_ranks(installation, openmpi, Path(scratch)))
                if counting.verdict == "ok" and not installation.no_components:
                    yield from _stacks(installation, Path(scratch))
            except PeerscopeError as error:
                yield Finding("FAIL", str(error))


def _stacks(installation: Installation, scratch: Path) -> Iterator[Finding]:
    """From the job that has just run."""
    nodes = scratch.glob("run/job-*/*.snap")
    snapshots = (one for path in nodes for one in split_snapshots(path, path.read_bytes())[0])
    sampled = [one for one in snapshots if one.state == State.STACKS]
    caveats = dict.fromkeys(text for one in sampled for text in one.facts.get("caveat", ()))
    if not sampled:
        otherwise = "pml_monitoring_stacks or pml_monitoring_time is 0, or no collector can start."
        yield Finding("note", f"no stacks are sampled: {installation.no_stacks or otherwise}")
    elif caveats:
        yield from (Finding("note", f"stacks are sampled only in part. {one}") for one in caveats)
    else:
        yield Finding("ok", "its stacks were sampled, so reports will show functions")


def _two_ranks(installation: Installation, openmpi: OpenMpi, scratch: Path) -> Finding:
    # -I keeps the modules beside ping.py from hiding the standard library's.
    program = [sys.executable, "-I", ping.__file__, str(openmpi.libdir / "libmpi.so")]
    # Only this host can see the scratch folder.
    command = ["mpirun", "-n", "2", "--host", "localhost:2", "--oversubscribe", *program]
    user = installation.parameters(command, os.environ)
    folder = claim_folder(str(scratch / "run"), command, {})
    options = {PROFILE: "1"} if installation.no_components else {}
    plan = plan_job(installation, options, user, folder.path)
    environment = {
        **os.environ,
        **plan.variables,
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "MPIEXEC_TIMEOUT": str(JOB_SECONDS),
        PREFIX + "pml_monitoring_enable_output": "3",
        PREFIX + "pml_monitoring_filename": str(scratch / "ping"),
    }
    job = subprocess.run(
        plan.command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    said = f" It printed:\n{job.stdout.strip()}" if job.stdout.strip() else ""
    if job.returncode != 0:
        return Finding("FAIL", f"a job of 2 ranks ended with status {job.returncode}.{said}")
    whole = Outcome(ranks=2, seen=2, finished=2, lacks_traffic=bool(installation.no_components))
    if [replace(outcome_of(path), profiled=0) for path in folder.jobs()] != [whole]:
        cause = next(component_faults(installation, user), "Open MPI did not load peerscope.")
        return Finding("FAIL", f"a job of 2 ranks ran, but was not recorded: {cause}{said}")
    if installation.no_components:
        return Finding("ok", "a job of 2 ranks ran, and its times were recorded")
    counts = (scratch / "ping.0.prof").read_text()
    if f"E\t0\t1\t{ping.BYTES} bytes\t1 msgs sent" not in counts:
        return Finding("FAIL", f"a job sent {ping.BYTES} bytes, but the counts are:\n{counts}")
    return Finding("ok", f"a job of 2 ranks sent {ping.BYTES} bytes, and they were counted exactly")
