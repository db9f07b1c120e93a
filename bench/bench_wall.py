"""Shared-memory latency, message rate and LAMMPS wall time on 2 ranks, as paired ratios.

Each round runs every variant once, in a shuffled order, and divides its figures by those of the
round's unmonitored job, so that slow drift of the machine cancels. The table gives the median
ratio and its quartiles. A second unmonitored job shows how much of that is noise.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from variants import (
    UNMONITORED,
    VARIANTS,
    Variant,
    ask_ompi_info,
    available,
    compile_program,
    openmpi_name,
    require_recorded,
    run_job,
)

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
CONTROL = Variant("unmonitored again", monitored=False)
PLACEMENT = ["-n", "2", "--bind-to", "hwthread", "--map-by", "hwthread", "--use-hwthread-cpus"]
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "0"}

Samples = dict[Variant, list[float]]


@dataclass(frozen=True)
class Workload:
    command: Sequence[object]
    # Each figure's title, and the pattern that finds it in the job's output.
    figures: Mapping[str, str]
    # The title for the time of the whole command, if that is of interest.
    wall_time: str | None = None


def workloads(folder: Path) -> Iterator[Workload]:
    yield Workload(
        [compile_program("messages", folder)],
        {
            "Latency of 8 bytes, ns": r"latency (\S+)",
            "Message rate, millions a second (higher is better)": r"rate (\S+)",
        },
    )
    if not (shutil.which("lmp") and "path:prefix:/usr\n" in ask_ompi_info("--parsable")):
        print("LAMMPS is left out: it needs Debian's lammps and Debian's Open MPI.")
        return
    yield Workload(
        ["lmp", "-in", MELT, "-log", "none"],
        {"LAMMPS melt, its time steps, s": r"Loop time of (\S+)"},
        "LAMMPS melt, the whole command with its launcher, s",
    )


def run_once(workload: Workload, variant: Variant, folder: Path) -> dict[str, float]:
    start = time.perf_counter()
    output = run_job(variant, folder, [*PLACEMENT, *workload.command], ENVIRONMENT)
    figures = {workload.wall_time: time.perf_counter() - start} if workload.wall_time else {}
    require_recorded(variant, folder, "E", 1000)
    shutil.rmtree(folder)
    found = {title: re.findall(pattern, output) for title, pattern in workload.figures.items()}
    return {title: float(values[0]) for title, values in found.items()} | figures


def measure(
    workload: Workload, variants: Sequence[Variant], folder: Path, options: argparse.Namespace
) -> dict[str, Samples]:
    samples: dict[str, Samples] = defaultdict(lambda: {variant: [] for variant in variants})
    order, deadline = random.Random(0), time.monotonic() + options.seconds
    for finished in range(options.rounds):
        if finished >= 3 and time.monotonic() > deadline:
            break
        for variant in order.sample(variants, len(variants)):
            for title, value in run_once(workload, variant, folder).items():
                samples[title][variant].append(value)
    return samples


def table(title: str, samples: Samples) -> Iterator[str]:
    plain = samples[UNMONITORED]
    yield f"\n{title}; {len(plain)} rounds"
    yield f"  {'':24}{'median':>9}{'ratio':>9}   quartiles"
    for variant, values in samples.items():
        line = f"  {variant.name:24}{statistics.median(values):9.4g}"
        if variant != UNMONITORED:
            ratios = [value / base for value, base in zip(values, plain, strict=True)]
            low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
            line += f"{middle:9.3f}   {low:.3f} to {high:.3f}"
        yield line


def parse_options(description: str | None, rounds: int, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds, help="the most for each workload")
    parser.add_argument("--seconds", type=float, default=seconds, help="the time for each workload")
    options = parser.parse_args()
    if options.rounds < 3:
        parser.error("quartiles need at least 3 rounds")
    return options


def compare(variants: Sequence[Variant], options: argparse.Namespace) -> None:
    print(f"{openmpi_name()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        for workload in workloads(Path(temporary)):
            figures = measure(workload, [*variants, CONTROL], Path(temporary) / "job", options)
            for title, samples in figures.items():
                print(*table(title, samples), sep="\n", flush=True)


def main() -> None:
    options = parse_options(__doc__, rounds=21, seconds=50)
    compare(available(VARIANTS), options)


if __name__ == "__main__":
    main()
