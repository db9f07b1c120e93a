"""What the profiler adds to a call and to LAMMPS, beside Debian's eztrace.

Each tool is compared with the same job without it: the profiler with plain `peerscope run`, and
eztrace with an unmonitored job. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench_wall import ENVIRONMENT, MELT, PLACEMENT
from variants import PEERSCOPE, PROGRAMS, UNMONITORED, Variant, ask_ompi_info, openmpi_name, run_job

CALLS = 1000
# A read of the time stamp counter is rdtsc, shl and or.
MOST_INSTRUCTIONS = 40 + 2 * 3
MOST_LAMMPS_RATIO = 1.02
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no"]


@dataclass(frozen=True)
class Tool:
    variant: Variant
    # Words in front of the program.
    prefix: tuple[str, ...] = ()

    def run(self, folder: Path, placement: Sequence[str], command: Sequence[object]) -> str:
        shutil.rmtree(folder, ignore_errors=True)
        return run_job(
            self.variant, folder, [*placement, *self.prefix, *command], ENVIRONMENT | SETTINGS
        )


# hwloc's probing of the processor does not work under valgrind.
SETTINGS = {"HWLOC_COMPONENTS": "-x86"}

PLAIN, COMPONENTS = Tool(UNMONITORED), Tool(PEERSCOPE)
PROFILE = Tool(Variant("--profile", run_options=("--profile",)))
SITES = Tool(Variant("--call-sites", run_options=("--call-sites",)))
EZTRACE = Tool(Variant("eztrace", monitored=False), ("eztrace", "-t", "openmpi"))
BASELINES = {PROFILE: COMPONENTS, SITES: COMPONENTS, EZTRACE: PLAIN}

# Each line of results, and whether it meets its target.
Results = Iterator[tuple[str, bool]]


def compile_calls(folder: Path) -> Path:
    fortran = ["-Wl,--no-as-needed", "-lmpi_mpifh"]
    program = folder / "calls"
    command = ["mpicc", "-O2", "-Wall", "-o", str(program), str(PROGRAMS / "calls.c")]
    has_fortran = "bindings:mpif.h:yes" in ask_ompi_info("--parsable")
    subprocess.run([*command, *(fortran if has_fortran else [])], check=True)
    return program


def require_calls(tool: Tool, folder: Path, least: int) -> int:
    """A tool that records nothing is not cheap but absent. Returns the bytes that it stored."""
    stored = sum(
        path.stat().st_size for path in folder.rglob("*") if path.suffix in (".evt", ".snap")
    )
    if tool == EZTRACE:
        recorded = stored > least
    else:
        peerscope = Path(os.environ["PEERSCOPE_PREFIX"], "bin", "peerscope")
        report = subprocess.check_output([peerscope, "report", folder / "run", "--format", "json"])
        recorded = sum(one["calls"] for one in json.loads(report).get("routines", ())) >= least
    if not recorded:
        sys.exit(f"{tool.variant.name} did not record the job's calls.")
    return stored


def count_instructions(tool: Tool, program: Path) -> dict[str, float]:
    folder = program.parent / "job"
    tool.run(folder, ["-n", "1"], [*CALLGRIND, "--callgrind-out-file=counts", program, "count"])
    if tool in BASELINES:
        require_calls(tool, folder, CALLS)
    dumps = sorted(folder.glob("counts.*"), key=lambda path: int(path.suffix[1:]))
    pattern = re.compile(r"Client Request: (\w+).*^totals: (\d+)", re.M | re.S)
    found = (pattern.search(dump.read_text(errors="replace")) for dump in dumps)
    return {one[1]: int(one[2]) / CALLS for one in found if one}


def instructions(tools: Sequence[Tool], program: Path) -> Results:
    counts = {tool: count_instructions(tool, program) for tool in (PLAIN, COMPONENTS, *tools)}
    yield f"Instructions added to a call; the target for --profile is {MOST_INSTRUCTIONS}", True
    yield f"  {'':14}{'unmonitored':>12}{''.join(f'{t.variant.name:>14}' for t in tools)}", True
    for name, plain in counts[PLAIN].items():
        added = {tool: round(counts[tool][name] - counts[BASELINES[tool]][name]) for tool in tools}
        cells = "".join(f"{count:14}" for count in added.values())
        yield f"  {name:14}{plain:12.0f}{cells}", added[PROFILE] <= MOST_INSTRUCTIONS


def nanoseconds(tools: Sequence[Tool], program: Path) -> Results:
    folder, times = program.parent / "job", {}
    yield "\nNanoseconds added to a call, in the fastest of 101 batches", True
    yield f"  {'':14}{'empty Testany':>16}{'Send or Recv':>16}{'bytes stored':>16}", True
    for tool in (PLAIN, COMPONENTS, *tools):
        output = tool.run(folder, ["-n", "1"], [program, "time"])
        times[tool] = [float(t) for t in re.findall(r"^(?:poll|message) (\S+)", output, re.M)]
        if tool in BASELINES:
            poll, message = (
                a - b for a, b in zip(times[tool], times[BASELINES[tool]], strict=True)
            )
            stored = require_calls(tool, folder, 100 * CALLS)
            yield f"  {tool.variant.name:14}{poll:16.1f}{message / 2:16.1f}{stored:16,}", True


def lammps(tools: Sequence[Tool], folder: Path, options: argparse.Namespace) -> Results:
    """Paired with the unmonitored job of the same round, so the components' cost is included."""
    again = Tool(Variant("unmonitored again", monitored=False))
    seconds: dict[Tool, list[float]] = {tool: [] for tool in (PLAIN, *tools, again)}
    order, deadline = random.Random(0), time.monotonic() + options.seconds
    while len(seconds[PLAIN]) < 3 or time.monotonic() < deadline:
        for tool in order.sample(list(seconds), len(seconds)):
            output = tool.run(folder, PLACEMENT, ["lmp", "-in", MELT, "-log", "none"])
            seconds[tool].append(float(re.findall(r"Loop time of (\S+)", output)[0]))
            if tool in BASELINES:
                require_calls(tool, folder, CALLS)
    plain = seconds.pop(PLAIN)
    yield (
        f"\nLAMMPS melt on 2 ranks, its time steps against {statistics.median(plain):.3f} s "
        f"unmonitored: median ratio and quartiles of {len(plain)} rounds",
        True,
    )
    for tool, values in seconds.items():
        ratios = [value / base for value, base in zip(values, plain, strict=True)]
        low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
        line = f"  {tool.variant.name:20}{middle:7.3f}   {low:.3f} to {high:.3f}"
        yield line, tool != PROFILE or middle < MOST_LAMMPS_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90, help="the time for LAMMPS; 0 skips it")
    options = parser.parse_args()
    print(f"{openmpi_name()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f} at the start")
    debians = "path:prefix:/usr\n" in ask_ompi_info("--parsable")
    tools = [PROFILE, SITES, *([EZTRACE] if debians and shutil.which("eztrace") else [])]
    if EZTRACE not in tools:
        print("eztrace is NOT run: it needs Debian's eztrace and Debian's Open MPI.")
    missed = False
    with tempfile.TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        program = compile_calls(Path(temporary))
        parts = [instructions(tools, program), nanoseconds(tools, program)]
        if options.seconds and debians and shutil.which("lmp"):
            parts.append(lammps(tools, Path(temporary) / "job", options))
        else:
            print("LAMMPS is NOT run.")
        for results in parts:
            for line, met in results:
                print(line + ("" if met else "  MISSED"), flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
