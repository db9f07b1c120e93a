"""How the counter module's memory and its cost for a collective depend on the size of the world."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from targets import judge, verdict

TOP = Path(__file__).resolve().parent.parent
NEIGHBOURS = 26
CALLS = 1000
MEMORY_TARGET = 1_000_000
BUILT_IN_BYTES_PER_RANK = 8 * (10 + 66)  # ten counters and a histogram, used or not


def output_of(*command: str | int | Path) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def collective_instructions(program: Path, ranks: int) -> int:
    counts = program.with_name("counts")
    callgrind = ["valgrind", "--tool=callgrind", "--collect-atstart=no"]
    recorded = output_of(
        *callgrind, f"--callgrind-out-file={counts}", program, "collectives", ranks, CALLS
    )
    if int(recorded) != 8 * CALLS * (ranks - 1):
        sys.exit(f"{ranks} ranks: the collectives were recorded as {recorded.strip()} bytes")
    return int(re.findall(r"^totals: (\d+)", counts.read_text(), re.MULTILINE)[0])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "counters")
        sources = [TOP / "bench/counters.cpp", *sorted(TOP.glob("common/*/*.cpp"))]
        includes = [f"-I{TOP}", f"-I{os.environ['PEERSCOPE_BUILD']}"]
        output_of("c++", "-std=c++17", "-O2", *includes, "-o", program, *sources)

        print(f"\nMemory of a rank with {NEIGHBOURS} neighbours, in kB")
        print(f"{'ranks':>8}{'built-in':>12}{'peerscope':>12}")
        for ranks in (1000, 100_000):
            ours = int(output_of(program, "memory", ranks, NEIGHBOURS))
            built_in = ranks * BUILT_IN_BYTES_PER_RANK
            print(f"{ranks:8}{built_in / 1000:12.0f}{ours / 1000:12.0f}", end="")
            print(f"   under 1 MB: {verdict(ours < MEMORY_TARGET)}")

        small, large = (collective_instructions(program, ranks) for ranks in (2, 100_000))
        print(f"\nInstructions to record {CALLS} uniform collectives and take a snapshot")
        print(f"2 ranks: {small}; 100,000 ranks: {large}   the same: {verdict(large <= small)}")


if __name__ == "__main__":
    judge(main)
