"""What the profiler adds to MPI_Init on 2 ranks, over the components alone."""

import argparse
import re
import statistics

from targets import at_most, judge
from variants import BOUND, PEERSCOPE, PROFILE, UNMONITORED, Variant, compiled, run_job

EVERYTHING = Variant("--all", run_options=("--all",), report_key="efficiency")
MOST_MILLISECONDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    times: dict[Variant, list[float]] = {
        UNMONITORED: [],
        PEERSCOPE: [],
        PROFILE: [],
        EVERYTHING: [],
    }
    with compiled("init") as program:
        for variant in list(times) * parser.parse_args().rounds:
            said = run_job(variant, program.with_name("job"), ["-n", 2, *BOUND], [program]).output
            times[variant].append(float(re.findall(r"^init (\S+)", said, re.M)[0]))
    medians = {variant: statistics.median(own) for variant, own in times.items()}
    for variant, median in medians.items():
        added = (
            at_most(median - medians[PEERSCOPE], MOST_MILLISECONDS) if variant.report_key else ""
        )
        print(f"  {variant.name:14}{median:6.1f} ms   {added and 'adds '}{added}")


if __name__ == "__main__":
    judge(main)
