"""Shared-memory latency, message rate and LAMMPS wall time on 2 ranks, as paired ratios.

Each round runs every variant once, in a shuffled order, and divides its figures by those of the
round's unmonitored job, so that slow drift of the machine cancels. The table gives the median
ratio and its quartiles. A second unmonitored job shows how much of that is noise.
"""

import argparse
import random
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from targets import at_most, judge, verdict
from variants import (
    BOUND,
    BUILT_IN,
    CALL_SITES,
    CRITICAL_PATH,
    EZTRACE,
    MELT,
    OTF_CPT,
    PEERSCOPE,
    PROFILE,
    TALP,
    UNMONITORED,
    UNTIMED,
    Variant,
    available,
    compiled,
    has_debian_program,
    require_recorded,
    run_job,
)

GROUPS = {
    "components": (BUILT_IN, PEERSCOPE, UNTIMED, TALP),
    "profiler": (PROFILE, CALL_SITES, EZTRACE),
    "critical-path": (CRITICAL_PATH, OTF_CPT),
}
CONTROL = Variant("unmonitored again", monitored=False)
LATENCY, STEPS = "Latency of 8 bytes, ns", "LAMMPS melt, its time steps, s"
RATE = "Message rate, millions a second (higher is better)"
MOST_RATIO = {
    (LATENCY, PEERSCOPE): 1.05,
    (LATENCY, CRITICAL_PATH): 2,
    (STEPS, CRITICAL_PATH): 1.03,
    (STEPS, PROFILE): 1.02,
}
LEAST_RATE = 0.9
ENVIRONMENT = {"OMPI_MCA_mpi_yield_when_idle": "0"}

Samples = dict[Variant, list[float]]


@dataclass(frozen=True)
class Workload:
    command: Sequence[object]
    # Each figure's title, and the pattern that finds it in the job's output.
    figures: Mapping[str, str]
    # The title for the time of the whole command, if that is of interest.
    wall_time: str | None = None


def workloads(patterns: Path) -> Iterator[Workload]:
    figures = {LATENCY: r"blocking: median (\S+)", RATE: r"stream: .* rate (\S+)"}
    yield Workload([patterns, 200_000, "blocking", "stream"], figures)
    if has_debian_program("lmp"):
        yield Workload(
            ["lmp", "-in", MELT, "-log", "none"],
            {STEPS: r"Loop time of (\S+)"},
            "LAMMPS melt, the whole command with its launcher, s",
        )


def run_once(workload: Workload, variant: Variant, folder: Path) -> dict[str, float]:
    output, seconds = run_job(variant, folder, ["-n", 2, *BOUND], workload.command, ENVIRONMENT)
    figures = {workload.wall_time: seconds} if workload.wall_time else {}
    require_recorded(variant, folder, "E", 1000)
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


def quartiles(values: Sequence[float], bases: Sequence[float]) -> list[float]:
    ratios = [value / base for value, base in zip(values, bases, strict=True)]
    return statistics.quantiles(ratios, n=4, method="inclusive")


def table(title: str, samples: Samples) -> Iterator[str]:
    plain = samples[UNMONITORED]
    yield f"\n{title}; {len(plain)} rounds"
    yield f"  {'':24}{'median':>9}{'ratio':>9}   quartiles"
    for variant, values in samples.items():
        line = f"  {variant.name:24}{statistics.median(values):9.4g}"
        if variant != UNMONITORED:
            low, middle, high = quartiles(values, plain)
            line += f"{middle:9.3f}   {low:.3f} to {high:.3f}"
            if limit := MOST_RATIO.get((title, variant)):
                line += f"   {at_most(middle, limit, '.3f')}"
            if (title, variant) == (RATE, PEERSCOPE):
                line += f"   at least {LEAST_RATE}: {verdict(middle >= LEAST_RATE)}"
        yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="the most for each workload")
    parser.add_argument("--seconds", type=float, default=200, help="the time for each workload")
    parser.add_argument("--only", action="append", choices=GROUPS, help="default: all")
    options = parser.parse_args()
    if options.rounds < 3:
        parser.error("quartiles need at least 3 rounds")
    with compiled("patterns") as patterns:
        chosen = available(
            *(variant for name in options.only or GROUPS for variant in GROUPS[name])
        )
        for workload in workloads(patterns):
            variants = [UNMONITORED, *chosen, CONTROL]
            figures = measure(workload, variants, patterns.with_name("job"), options)
            for title, samples in figures.items():
                print(*table(title, samples), sep="\n", flush=True)


if __name__ == "__main__":
    judge(main)
