"""What --critical-path costs: latency, message rate and LAMMPS on 2 ranks, as paired ratios."""

import argparse
import os
import tempfile
from pathlib import Path

from bench_wall import CONTROL, measure, table, workloads
from variants import UNMONITORED, Variant, openmpi_name

CRITICAL_PATH = Variant("--critical-path", run_options=("--critical-path",))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="the most for each workload")
    parser.add_argument("--seconds", type=float, default=40, help="the time for each workload")
    options = parser.parse_args()
    if options.rounds < 3:
        parser.error("quartiles need at least 3 rounds")
    print(f"{openmpi_name()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f} at the start")
    print("Target: a ratio under 1.05 for the time steps of LAMMPS.")
    variants = [UNMONITORED, CRITICAL_PATH, CONTROL]
    with tempfile.TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        for workload in workloads(Path(temporary)):
            figures = measure(workload, variants, Path(temporary) / "job", options)
            for title, samples in figures.items():
                print(*table(title, samples), sep="\n", flush=True)


if __name__ == "__main__":
    main()
