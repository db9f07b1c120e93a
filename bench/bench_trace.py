"""The trace beside eztrace, the clocks' error bound, and the memory of the exports.

Times are medians over the rounds. peerscope writes its trace inside the timed loop; eztrace writes
most of its own afterwards, which is not counted.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from variants import UNMONITORED, Variant, ask_ompi_info, compile_program, openmpi_name, run_job

TRACED = Variant("peerscope", monitored=False, run_options=("--trace",))
EZTRACE = Variant("eztrace", monitored=False)
PLACEMENT = ["--bind-to", "hwthread", "--map-by", "hwthread", "--use-hwthread-cpus"]
JOBS = (("blocking", 1), ("blocking", 2), ("nonblocking", 2), ("allreduce", 2))


def launch(variant: Variant, folder: Path, ranks: int, command: Sequence[object]) -> str:
    shutil.rmtree(folder, ignore_errors=True)
    tracer = ["eztrace", "-t", "openmpi"] if variant == EZTRACE else []
    return run_job(variant, folder, ["-n", ranks, *PLACEMENT, *tracer, *command], {})


def peerscope(*words: object) -> list[str]:
    return [f"{os.environ['PEERSCOPE_PREFIX']}/bin/peerscope", *map(str, words)]


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare(program: Path, folder: Path, rounds: int, loops: int) -> None:
    print(f"\n{'':22}{'plain':>8}{'added ns a call':>26}{'bytes a call':>34}")
    print(f"{'':22}{'ns':>8}" + f"{'peerscope':>11}{'eztrace':>9}{'ratio':>7}{'':7}" * 2)
    for pattern, ranks in JOBS:
        times: dict[Variant, list[float]] = {UNMONITORED: [], TRACED: [], EZTRACE: []}
        sizes = {}
        for variant in list(times) * rounds:
            said = launch(variant, folder, ranks, [program, pattern, loops])
            calls, nanoseconds = re.findall(r"calls (\d+) nanoseconds (\S+)", said)[0]
            times[variant].append(float(nanoseconds))
            files = [*folder.rglob("*.trace"), *folder.rglob("*.evt")]
            sizes[variant] = sum(file.stat().st_size for file in files) / int(calls) / ranks
            if variant != UNMONITORED and sizes[variant] < 1:
                sys.exit(f"{said}{variant.name} did not trace the job.")
        plain, ours, theirs = (statistics.median(own) for own in times.values())
        row = f"{f'{pattern}, {ranks} rank' + 's' * (ranks > 1):22}{plain:8.0f}"
        for one, other in ((ours - plain, theirs - plain), (sizes[TRACED], sizes[EZTRACE])):
            row += f"{one:11.1f}{other:9.1f}{one / other:7.2f} {verdict(one <= other / 2):6}"
        print(row, flush=True)
    print("The target for each ratio is 0.5 or less.")


def clock_bound(program: Path, folder: Path) -> None:
    shift = ["unshare", "--time", "--monotonic", "7200", "--fork"]
    if subprocess.run([*shift, "true"], check=False).returncode:
        print("\nThe clocks are left out: they need the right to make a time namespace.")
        return
    job = [program, "allreduce", 100]
    launch(TRACED, folder, 1, [*job, ":", "-n", 1, *shift, *job])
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


def export_memory(program: Path, folder: Path, most: int) -> None:
    print()
    peaks: dict[str, list[float]] = {"otf2": [], "perfetto": []}
    for loops in (most // 10, most):
        launch(TRACED, folder, 2, [program, "blocking", loops])
        for form, own in peaks.items():
            command = peerscope("export", folder / "run", "--format", form, "-o", folder / form)
            began = time.monotonic()
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"The {form} export failed.")
            own.append(usage.ru_maxrss / 1e3)
            seconds = time.monotonic() - began
            print(f"Export of {4 * loops:7,} calls as {form:8} {seconds:5.1f} s {own[-1]:5.0f} MB")
    same = all(large < 1.1 * small for small, large in peaks.values())
    print(f"Ten times the events in the same memory, within 10%: {verdict(same)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loops", type=int, default=150_000)
    args = parser.parse_args()
    print(f"The trace, on {openmpi_name()}")
    with tempfile.TemporaryDirectory() as scratch:
        program, folder = compile_program("patterns", Path(scratch)), Path(scratch, "job")
        if shutil.which("eztrace") and "path:prefix:/usr\n" in ask_ompi_info("--parsable"):
            compare(program, folder, args.rounds, args.loops)
        else:
            print("eztrace is left out: it needs Debian's eztrace and Debian's Open MPI.")
        clock_bound(program, folder)
        export_memory(program, folder, args.loops // 2)


if __name__ == "__main__":
    main()
