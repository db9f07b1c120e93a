"""Whether completing N requests takes instructions in proportion to N, in any order."""

import argparse

from targets import at_most, judge
from variants import (
    BETWEEN_NODES,
    CALLGRIND,
    CRITICAL_PATH,
    OTF_CPT,
    TRACE,
    UNMONITORED,
    Variant,
    available,
    callgrind_counts,
    compiled,
    run_job,
)

# The program makes one such call, at its end: the log follows every request but does not fill up.
CALL_LOG = Variant("--log-calls", run_options=("--log-calls", "MPI_Waitall"), report_key="call_log")
FACTOR = 8
# Tables that double, and buffers that fill, do not cost quite the same at every size.
MOST_GROWTH = 1.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # Both sizes overflow a ring of clocks, after which each costs more.
    parser.add_argument("--requests", type=int, default=1500, help="the smaller N")
    few = parser.parse_args().requests
    many = FACTOR * few
    # The same for both sizes, and enough that writing out a buffer does not stand out.
    total = 2 * many
    with compiled("requests") as program:
        folder = program.with_name("job")
        ours = [CRITICAL_PATH, BETWEEN_NODES, TRACE, CALL_LOG]
        for variant in available(UNMONITORED, *ours, OTF_CPT):
            command = [*CALLGRIND, program, total, few, many]
            run_job(variant, folder, ["-n", 2], command, {"OMPI_MCA_mpi_yield_when_idle": "1"})
            counts = callgrind_counts(folder)
            print(
                f"\n{variant.name}: instructions for a send and a receive, among {few} and {many}"
            )
            for case in dict.fromkeys(label.partition(":")[0] for label in counts):
                small, large = (counts[f"{case}: {count}"][0] / total for count in (few, many))
                growth = large / small
                told = at_most(growth, MOST_GROWTH, ".2f") if variant in ours else f"{growth:.2f}"
                print(f"  {case:24}{small:9.0f}{large:9.0f}   {told}", flush=True)


if __name__ == "__main__":
    judge(main)
