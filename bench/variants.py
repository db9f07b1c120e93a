"""The ways of running a job that the benchmarks compare. A new feature adds a line to VARIANTS."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
JOB_SECONDS = 600

# The built-in monitoring turns itself off if pml or osc names a component, so others are excluded.
SHARED_MEMORY = {"OMPI_MCA_pml": "^ucx", "OMPI_MCA_osc": "^ucx", "OMPI_MCA_mtl": "^ofi,psm,psm2"}
MONITORING = {
    "OMPI_MCA_pml_monitoring_enable": "2",
    "OMPI_MCA_pml_monitoring_enable_output": "3",
    "OMPI_MCA_pml_monitoring_filename": "out",
}


@dataclass(frozen=True)
class Variant:
    name: str
    monitored: bool = True
    # Options for `peerscope run`, or None to start mpirun directly.
    run_options: tuple[str, ...] | None = None


UNMONITORED = Variant("unmonitored", monitored=False)
BUILT_IN = Variant("built-in")
PEERSCOPE = Variant("peerscope", run_options=())
VARIANTS = [UNMONITORED, BUILT_IN, PEERSCOPE]


def ask_ompi_info(*options: str) -> str:
    return subprocess.check_output(["ompi_info", *options], text=True)


def openmpi_name() -> str:
    return ask_ompi_info("--version").splitlines()[0]


def available(variants: Sequence[Variant]) -> list[Variant]:
    """An Open MPI with peerscope in its tree has lost the built-in monitoring."""
    replaced = "mca:hook:peerscope:" in ask_ompi_info("--parsable")
    return [variant for variant in variants if not (replaced and variant == BUILT_IN)]


def compile_program(name: str, folder: Path) -> Path:
    program = folder / name
    command = ["mpicc", "-O2", "-Wall", "-rdynamic", "-o", str(program), f"{PROGRAMS / name}.c"]
    subprocess.run(command, check=True)
    return program


def run_job(
    variant: Variant, folder: Path, words: Sequence[object], environment: Mapping[str, str]
) -> str:
    """Runs mpirun with `words` in a new folder, and returns what it printed."""
    folder.mkdir()
    command = [*MPIRUN, *map(str, words)]
    if variant.run_options is not None:
        peerscope = Path(os.environ["PEERSCOPE_PREFIX"]).resolve() / "bin" / "peerscope"
        command = [str(peerscope), "run", "-o", "run", *variant.run_options, "--", *command]
    monitoring = MONITORING if variant.monitored else {}
    job = subprocess.run(
        ["timeout", "-k", "10", str(JOB_SECONDS), *command],
        cwd=folder,
        env={**os.environ, **SHARED_MEMORY, **monitoring, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if job.returncode:
        sys.exit(f"{job.stdout}The {variant.name} job ended with status {job.returncode}.")
    if variant.run_options is not None and not any(folder.glob("run/job-*/*.snap")):
        sys.exit(f"{job.stdout}peerscope was not loaded in the {variant.name} job.")
    return job.stdout


def require_recorded(variant: Variant, folder: Path, line: str, messages: int) -> None:
    """A monitor that records nothing is not cheap but absent. `line` is a .prof line's letter."""
    if not variant.monitored:
        return
    profile = folder / "out.0.prof"
    rows = [row.split() for row in profile.read_text().splitlines()] if profile.exists() else []
    recorded = sum(int(row[5]) for row in rows if row[:3] == [line, "0", "1"])
    if recorded < messages:
        sys.exit(f"The {variant.name} job recorded {recorded} {line} messages, not {messages}.")
