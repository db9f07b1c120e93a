"""What --critical-path costs: latency, message rate and LAMMPS on 2 ranks, as paired ratios."""

from bench_wall import compare, parse_options
from variants import UNMONITORED, Variant

CRITICAL_PATH = Variant("--critical-path", run_options=("--critical-path",))


def main() -> None:
    options = parse_options(__doc__, rounds=15, seconds=40)
    print("Target: a ratio under 1.05 for the time steps of LAMMPS.")
    compare([UNMONITORED, CRITICAL_PATH], options)


if __name__ == "__main__":
    main()
