"""What snapshots add to LAMMPS on 2 ranks. The target is under 0.5%.

A difference of 0.5% drowns in the noise of wall time, so the verdict rests on processor time. All
that the collector uses is charged to one rank, as if it always took that rank's core. A short
interval makes it measurable, and the cost of a snapshot is then scaled to the default interval.
Wall times with and without snapshots stand beside it.
"""

import contextlib
import os
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from targets import at_most, judge
from variants import MELT, Variant, has_debian_program, run_job

STEPS = 3000
ROUNDS = 3
DEFAULT_INTERVAL = 10
SHORT_INTERVAL = 0.1
MOST_SHARE = 0.005

WITHOUT = Variant("no snapshots", run_options=("--interval", "0"))
OFTEN = Variant(f"every {SHORT_INTERVAL} s", run_options=("--interval", str(SHORT_INTERVAL)))


def collector_seconds(folder: Path) -> float | None:
    """The processor time so far of the collector for this folder."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"peerscope-collector\0" + bytes(folder) in (process / "cmdline").read_bytes():
                return int((process / "schedstat").read_text().split()[0]) / 1e9
    return None


def run_lammps(variant: Variant, script: Path, folder: Path) -> tuple[float, float | None]:
    """The time of the steps, and the collector's processor time for each second."""
    command = ["lmp", "-in", script, "-log", "none"]
    samples = []
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run_job, variant, folder, ["-n", 2], command)
        while not job.done():
            if (used := collector_seconds(folder)) is not None:
                samples.append((time.monotonic(), used))
            time.sleep(0.5)
    loop = float(re.findall(r"Loop time of (\S+)", job.result().output)[0])
    if len(samples) < 2:
        return loop, None
    return loop, (samples[-1][1] - samples[0][1]) / (samples[-1][0] - samples[0][0])


def main() -> None:
    if not has_debian_program("lmp"):
        return
    print(f"LAMMPS melt, {STEPS} steps, 2 ranks; load {os.getloadavg()[0]:.1f} at the start")
    loops: dict[Variant, list[float]] = {WITHOUT: [], OFTEN: []}
    shares = []
    with tempfile.TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        script = Path(temporary) / "in.melt"
        script.write_text(re.sub(r"(?m)^run\s.*", f"run {STEPS}", MELT.read_text()))
        for variant in [WITHOUT, OFTEN] * ROUNDS:
            loop, share = run_lammps(variant, script, Path(temporary) / "job")
            loops[variant].append(loop)
            shares += [] if share is None else [share]
    for variant, times in loops.items():
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"  {variant.name:14} median {statistics.median(times):.2f} s, from {spread}")
    if not any(shares):
        sys.exit("The collector's processor time could not be read.")
    each = statistics.median(shares) * SHORT_INTERVAL
    print(
        f"  a snapshot takes {each * 1e3:.2f} ms of processor time. Share of one core at the "
        f"default interval: {at_most(each / DEFAULT_INTERVAL, MOST_SHARE, '.4%')}"
    )


if __name__ == "__main__":
    judge(main)
