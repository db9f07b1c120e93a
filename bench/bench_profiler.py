"""What the profiler adds to single calls of one rank, beside Debian's eztrace.

Each tool is compared with the same job without it: the profiler with plain `peerscope run`, and
eztrace with an unmonitored job. The components only count: the calls that their timing samples at
random would hide a difference of a few instructions.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from targets import at_most, judge
from variants import (
    CALL_SITES,
    CALLGRIND,
    EZTRACE,
    PEERSCOPE,
    PROFILE,
    TIME_VARIABLE,
    UNMONITORED,
    Variant,
    ask_ompi_info,
    available,
    callgrind_counts,
    compiled,
    run_job,
    stored_bytes,
)

CALLS = 1000
ENVIRONMENT = {TIME_VARIABLE: "0"}
BASELINES = {PROFILE: PEERSCOPE, CALL_SITES: PEERSCOPE, EZTRACE: UNMONITORED}
# The most that --profile may add on x86-64, its two reads of the clock included.
MOST_INSTRUCTIONS = {
    "Testany": 30,
    "Wait": 30,
    "Start": 30,
    "Fortran_Test": 30,
    "Iprobe": 33,
    "Allreduce": 40,
    "Bcast": 43,
    "Send": 44,
    "Isend": 49,
    "Irecv": 49,
    "Alltoall": 52,
    "Put": 53,
    "Get": 53,
    "Recv": 57,
    "Fortran_Send": 61,
    "Sendrecv": 69,
    "Alltoallv": 150,
}


def instructions(tools: Sequence[Variant], program: Path) -> None:
    folder, counts = program.with_name("job"), {}
    for tool in (UNMONITORED, PEERSCOPE, *tools):
        run_job(tool, folder, ["-n", 1], [*CALLGRIND, program, "count"], ENVIRONMENT)
        counts[tool] = {name: row[0] / CALLS for name, row in callgrind_counts(folder).items()}
    print("Instructions added to a call")
    print(
        f"  {'':14}{'unmonitored':>12}{''.join(f'{tool.name:>14}' for tool in tools)}   --profile"
    )
    for name, plain in counts[UNMONITORED].items():
        added = {tool: round(counts[tool][name] - counts[BASELINES[tool]][name]) for tool in tools}
        cells = "".join(f"{count:14}" for count in added.values())
        print(
            f"  {name:14}{plain:12.0f}{cells}   {at_most(added[PROFILE], MOST_INSTRUCTIONS[name])}"
        )


def nanoseconds(tools: Sequence[Variant], program: Path) -> None:
    folder, times = program.with_name("job"), {}
    print("\nNanoseconds added to a call, in the fastest of 101 batches")
    print(f"  {'':14}{'empty Testany':>16}{'Send or Recv':>16}{'bytes stored':>16}")
    for tool in (UNMONITORED, PEERSCOPE, *tools):
        output = run_job(tool, folder, ["-n", 1], [program, "time"], ENVIRONMENT).output
        times[tool] = [float(t) for t in re.findall(r"^(?:poll|message) (\S+)", output, re.M)]
        if tool in BASELINES:
            poll, message = (
                a - b for a, b in zip(times[tool], times[BASELINES[tool]], strict=True)
            )
            stored = stored_bytes(folder, ".evt", ".snap")
            print(f"  {tool.name:14}{poll:16.1f}{message / 2:16.1f}{stored:16,}", flush=True)


def main() -> None:
    has_fortran = "bindings:mpif.h:yes" in ask_ompi_info()
    with compiled("calls", *(["-Wl,--no-as-needed", "-lmpi_mpifh"] * has_fortran)) as program:
        tools = available(*BASELINES)
        instructions(tools, program)
        nanoseconds(tools, program)


if __name__ == "__main__":
    judge(main)
