"""The ways of running a job that the benchmarks compare, and the running of one."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

PROGRAMS = Path(__file__).resolve().parent / "programs"
MELT = Path("/usr/share/lammps/examples/melt/in.melt")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
BOUND = ["--bind-to", "hwthread", "--map-by", "hwthread", "--use-hwthread-cpus"]
JOB_SECONDS = 600
# On a machine that has no network for it, UCX must be told to take what there is.
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
# Words in front of a program, which put rank 0 under callgrind.
_VALGRIND = (
    "valgrind -q --tool=callgrind --instr-atstart=no --collect-atstart=no --collect-bus=yes "
    "--compress-strings=no --callgrind-out-file=counts"
)
CALLGRIND = ["sh", "-c", f'[ $PMIX_RANK != 0 ] || set {_VALGRIND} "$@"; exec "$@"', "sh"]
# Ranks in different time namespaces share no clock, so the profiler treats them as on other nodes.
SHIFT_CLOCK = ["unshare", "--time", "--monotonic", "7200", "--fork"]

SETTINGS = {
    # The built-in turns itself off if pml or osc names a component, so others are excluded.
    "OMPI_MCA_pml": "^ucx",
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_mtl": "^ofi,psm,psm2",
    # Each further transport would add to the cost of a poll.
    "OMPI_MCA_btl": "self,vader",
    "OMP_NUM_THREADS": "1",
    # hwloc's probing of the processor does not work under valgrind.
    "HWLOC_COMPONENTS": "-x86",
}
MONITORING = {
    "OMPI_MCA_pml_monitoring_enable": "2",
    "OMPI_MCA_pml_monitoring_enable_output": "3",
    "OMPI_MCA_pml_monitoring_filename": "out",
}


@dataclass(frozen=True)
class Variant:
    name: str
    # Whether it writes .prof files.
    monitored: bool = True
    # Options for `peerscope run`, or None to start mpirun directly.
    run_options: tuple[str, ...] | None = None
    # Words in front of the program.
    prefix: tuple[str, ...] = ()
    # The key of the JSON report that shows the feature at work.
    report_key: str | None = None


class Finished(NamedTuple):
    output: str
    seconds: float


def _feature(option: str, report_key: str) -> Variant:
    return Variant(option, run_options=(option,), report_key=report_key)


UNMONITORED = Variant("unmonitored", monitored=False)
BUILT_IN = Variant("built-in")
PEERSCOPE = Variant("peerscope", run_options=())
TIME_VARIABLE = "OMPI_MCA_pml_monitoring_time"
UNTIMED = Variant("timing off", run_options=(), prefix=("env", f"{TIME_VARIABLE}=0"))
PROFILE = _feature("--profile", "routines")
CALL_SITES = _feature("--call-sites", "call_sites")
TRACE = _feature("--trace", "clocks")
CRITICAL_PATH = _feature("--critical-path", "efficiency")
BETWEEN_NODES = replace(
    CRITICAL_PATH,
    name="between nodes",
    prefix=("sh", "-c", f'[ $PMIX_RANK = 0 ] || set {" ".join(SHIFT_CLOCK)} "$@"; exec "$@"', "sh"),
)
EZTRACE = Variant("eztrace", monitored=False, prefix=("eztrace", "-t", "openmpi"))
OTF_CPT_LIBRARY = os.environ.get("OTF_CPT_LIBRARY", "")
OTF_CPT = Variant(
    "OTF-CPT", monitored=False, prefix=("env", f"LD_PRELOAD={os.path.abspath(OTF_CPT_LIBRARY)}")
)
TALP_LIBRARY = os.environ.get("TALP_LIBRARY", "")
TALP = Variant(
    "TALP",
    monitored=False,
    prefix=("env", "DLB_ARGS=--talp", f"LD_PRELOAD={os.path.abspath(TALP_LIBRARY)}"),
)


@cache
def ask_ompi_info(option: str = "--parsable") -> str:
    return subprocess.check_output(["ompi_info", option], text=True)


def has_debian_program(name: str) -> bool:
    found = bool(shutil.which(name)) and "path:prefix:/usr\n" in ask_ompi_info()
    if not found:
        print(f"{name} is NOT run: it needs Debian's package and Debian's Open MPI.")
    return found


@cache
def is_available(variant: Variant) -> bool:
    lack = ""
    if variant == EZTRACE:
        return has_debian_program("eztrace")
    if variant == BUILT_IN and "mca:hook:peerscope:" in ask_ompi_info():
        lack = "an Open MPI in which peerscope has not replaced it"
    if variant == OTF_CPT and not OTF_CPT_LIBRARY:
        lack = "the path of its library in OTF_CPT_LIBRARY"
    if variant == TALP and not TALP_LIBRARY:
        lack = "the path of libdlb_mpi.so in TALP_LIBRARY"
    if variant == BETWEEN_NODES and subprocess.call([*SHIFT_CLOCK, "true"]):
        lack = "the right to make a time namespace"
    if lack:
        print(f"{variant.name} is NOT run: it needs {lack}.")
    return not lack


def available(*variants: Variant) -> list[Variant]:
    return [variant for variant in variants if is_available(variant)]


@contextmanager
def compiled(name: str, *flags: str) -> Iterator[Path]:
    """programs/NAME.c, in a temporary folder that has room for jobs too."""
    with TemporaryDirectory(prefix="peerscope-bench.") as folder:
        program = Path(folder, name)
        command = ["mpicc", "-O2", "-Wall", "-rdynamic", "-o", str(program), f"{PROGRAMS / name}.c"]
        subprocess.run([*command, *flags], check=True)
        version = ask_ompi_info("--version").splitlines()[0]
        print(f"{version}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f} at the start")
        yield program


def peerscope(*words: object) -> list[str]:
    return [f"{Path(os.environ['PEERSCOPE_PREFIX']).resolve()}/bin/peerscope", *map(str, words)]


def run_job(
    variant: Variant,
    folder: Path,
    mpirun: Sequence[object],
    program: Sequence[object],
    environment: Mapping[str, str] | None = None,
    *,
    settings: Mapping[str, str] = SETTINGS,
    may_fail: bool = False,
    wrapper: Sequence[str] = (),
) -> Finished:
    """Runs the job in an emptied folder."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command = [*MPIRUN, *map(str, [*mpirun, *variant.prefix, *program])]
    if variant.run_options is not None:
        command = peerscope("run", "-o", "run", *variant.run_options, "--", *command)
    monitoring = MONITORING if variant.monitored else {}
    start = time.perf_counter()
    job = subprocess.run(
        ["timeout", "-k", "10", str(JOB_SECONDS), *wrapper, *command],
        cwd=folder,
        env={**os.environ, **settings, **monitoring, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    seconds = time.perf_counter() - start
    if job.returncode and not may_fail:
        sys.exit(f"{job.stdout}The {variant.name} job ended with status {job.returncode}.")
    # A tool that records nothing is not cheap but absent.
    if not _was_at_work(variant, folder, job.stdout):
        sys.exit(f"{job.stdout}{variant.name} did not record the job.")
    return Finished(job.stdout, seconds)


def _was_at_work(variant: Variant, folder: Path, output: str) -> bool:
    if variant == OTF_CPT:
        return "Parallel Efficiency" in output
    if variant == TALP:
        return "Parallel efficiency" in output
    if variant == EZTRACE:
        return stored_bytes(folder, ".evt") > 1000
    if variant.report_key:
        command = peerscope("report", folder / "run", "--format=json")
        report = json.loads(subprocess.check_output(command))
        lost_clocks = any("did not arrive" in caveat for caveat in report["caveats"])
        return bool(report.get(variant.report_key)) and not lost_clocks
    return variant.run_options is None or stored_bytes(folder, ".snap") > 0


def stored_bytes(folder: Path, *suffixes: str) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.suffix in suffixes)


def require_recorded(variant: Variant, folder: Path, line: str, messages: int) -> None:
    """Of messages from rank 0 to rank 1. `line` is a .prof line's letter."""
    if not variant.monitored:
        return
    profile = folder / "out.0.prof"
    rows = [row.split() for row in profile.read_text().splitlines()] if profile.exists() else []
    recorded = sum(int(row[5]) for row in rows if row[:3] == [line, "0", "1"])
    if recorded < messages:
        sys.exit(f"The {variant.name} job recorded {recorded} {line} messages, not {messages}.")


def callgrind_counts(folder: Path) -> dict[str, tuple[int, int]]:
    """Instructions and locked instructions, by the label that the program gave each dump.

    The critical path's samples are left out: they follow the clock, and not the number of calls.
    """
    counts = {}
    for dump in sorted(folder.glob("counts.*"), key=lambda path: int(path.suffix[1:])):
        text = dump.read_text(errors="replace")
        # callgrind leaves out a last column that is zero.
        if found := re.search(r"(?ms)Client Request: ([^\n]+).*^totals: (\d+) ?(\d*)", text):
            samples = re.findall(
                r"(?m)^cfn=.*::(?:end_stretch|skip_beats)\(.*\ncalls=.*\n\S+ (\d+) ?(\d*)", text
            )
            counts[found[1]] = (
                int(found[2]) - sum(int(all_kinds) for all_kinds, _ in samples),
                int(found[3] or 0) - sum(int(locked or 0) for _, locked in samples),
            )
    return counts
