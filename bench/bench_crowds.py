"""Whether the cost of each request, communicator, window or thread grows with their number."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from targets import at_most, judge
from variants import BOUND, CRITICAL_PATH, PEERSCOPE, TRACE, UNMONITORED, Variant, run_job

TESTS = Path(__file__).resolve().parents[1] / "test"
SIZES = {
    "waitall": 2_000_000,
    "waits": 400_000,
    "overtaken": 200_000,
    "persistent": 400_000,
    "collectives": 160_000,
    "communicators": 20_000,
    "windows": 20_000,
    "threads": 4000,
}
FACTOR = 4
# Work that grew with the number would give `FACTOR`. Caches alone give more than 1.
MOST_GROWTH = 2
REPEATS = 3


def seconds(variant: Variant, program: Path, case: str, count: int) -> float:
    def once() -> float:
        folder = program.with_name("job")
        run_job(variant, folder, ["-n", 2, *BOUND], [program, case, count], {})
        return int((folder / "shown.0").read_text().split()[-1]) / 1e9

    return min(once() for _ in range(REPEATS))


def main() -> None:
    with TemporaryDirectory() as folder:
        program, source = Path(folder, "crowds"), TESTS / "harm/programs/crowds.c"
        subprocess.run(
            ["mpicc", "-O2", "-pthread", f"-I{TESTS}/mpi/programs", source, "-o", program],
            check=True,
        )
        for case, many in SIZES.items():
            print(f"\n{case}: seconds for {many // FACTOR:,} and {many:,}, and growth for each")
            own_growth = 1.0
            for variant in (UNMONITORED, PEERSCOPE, TRACE, CRITICAL_PATH):
                small, large = (seconds(variant, program, case, n) for n in (many // FACTOR, many))
                growth = large / small / FACTOR
                told = f"{growth:.2f}"
                if variant is UNMONITORED:
                    own_growth = max(growth, 1)
                else:
                    told = at_most(growth, MOST_GROWTH * own_growth, ".2f")
                print(f"  {variant.name:18}{small:7.2f}{large:7.2f}   {told}", flush=True)


if __name__ == "__main__":
    judge(main)
