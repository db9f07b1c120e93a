"""The trace beside eztrace, the clocks' error bound, and the time and memory of the exports.

Times are medians over the rounds. peerscope writes its trace inside the timed loop; eztrace writes
most of its own afterwards, which is not counted.
"""

import argparse
import json
import re
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

from targets import at_most, judge, verdict
from usage import measure
from variants import (
    BETWEEN_NODES,
    BOUND,
    EZTRACE,
    TRACE,
    UNMONITORED,
    Variant,
    compiled,
    is_available,
    peerscope,
    run_job,
    stored_bytes,
)

JOBS = (("blocking", 1), ("blocking", 2), ("nonblocking", 2), ("allreduce", 2))
MOST_EXPORT_MICROSECONDS = 5.6


def compare(program: Path, folder: Path, rounds: int, least: int) -> None:
    print(f"\n{'':22}{'plain':>8}{'added ns a call':>26}{'bytes a call':>34}")
    print(f"{'':22}{'ns':>8}" + f"{'peerscope':>11}{'eztrace':>9}{'ratio':>7}{'':7}" * 2)
    for pattern, ranks in JOBS:
        times: dict[Variant, list[float]] = {UNMONITORED: [], TRACE: [], EZTRACE: []}
        sizes = {}
        for variant in list(times) * rounds:
            said = run_job(variant, folder, ["-n", ranks, *BOUND], [program, least, pattern]).output
            nanoseconds, calls = re.findall(r"mean (\S+) calls (\d+)", said)[0]
            times[variant].append(float(nanoseconds))
            sizes[variant] = stored_bytes(folder, ".trace", ".evt") / int(calls) / ranks
        plain, ours, theirs = (statistics.median(own) for own in times.values())
        row = f"{f'{pattern}, {ranks} rank' + 's' * (ranks > 1):22}{plain:8.0f}"
        for one, other in ((ours - plain, theirs - plain), (sizes[TRACE], sizes[EZTRACE])):
            row += f"{one:11.1f}{other:9.1f}{one / other:7.2f} {verdict(one <= other / 2):6}"
        print(row, flush=True)
    print("The target for each ratio is 0.5 or less.")


def clock_bound(program: Path, folder: Path) -> None:
    shifted = replace(TRACE, prefix=BETWEEN_NODES.prefix)
    run_job(shifted, folder, ["-n", 2, *BOUND], [program, 100, "allreduce"])
    report = json.loads(
        subprocess.check_output(peerscope("report", folder / "run", "--format=json"))
    )
    clock = report["clocks"][1]
    bound, error = 1e6 * clock["error_seconds"], 1e6 * abs(clock["offset_seconds"] - 7200)
    print(
        f"\nClocks 2 hours apart: bound {bound:.2f} us, true error {error:.2f} us; the last round "
        f"took {1e3 * report['clock_rounds'][-1]['seconds']:.2f} ms. "
        f"Within a bound under 50 us: {verdict(error <= bound < 50)}."
    )


def exports(program: Path, folder: Path, most: int) -> None:
    print()
    peaks: dict[str, list[int]] = {"otf2": [], "perfetto": []}
    for calls in (most // 10, most):
        run_job(TRACE, folder, ["-n", 2, *BOUND], [program, calls // 2, "blocking"])
        for form, own in peaks.items():
            cost = measure(
                *peerscope("export", folder / "run", "--format", form, "-o", folder / form)
            )
            own.append(cost.peak_bytes)
            line = f"Export of {calls:7,} calls as {form:8} {cost}"
            if calls == most:
                each = 1e6 * cost.seconds / calls
                line += f"   us a call: {at_most(each, MOST_EXPORT_MICROSECONDS, '.1f')}"
            print(line, flush=True)
    same = all(large < 1.1 * small for small, large in peaks.values())
    print(f"Ten times the events in the same memory, within 10%: {verdict(same)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out eztrace")
    parser.add_argument("--calls", type=int, default=300_000)
    args = parser.parse_args()
    with compiled("patterns") as program:
        folder = program.with_name("job")
        if args.rounds and is_available(EZTRACE):
            compare(program, folder, args.rounds, args.calls)
        if is_available(BETWEEN_NODES):
            clock_bound(program, folder)
        exports(program, folder, args.calls)


if __name__ == "__main__":
    judge(main)
