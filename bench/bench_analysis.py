"""The speed of reading .prof files, and the quality of placement.

PROFILE2MAT_PL names the Perl script of Open MPI's built-in monitoring, to run beside ours. By
default it is looked for in the sources that `./dev --openmpi` keeps.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import synthetic
from peerscope.analyse import placement
from peerscope.external import scotch
from peerscope.model import Pairs
from targets import judge, verdict
from usage import measure

LEAST_SPEED_UP = 5
MOST_CUT_RATIO = 1.4

PEERSCOPE = (sys.executable, "-m", "peerscope")

# Each line of results, and whether it meets its target, if it has one.
Results = Iterator[tuple[str, bool | None]]


def perl_script() -> Path | None:
    if named := os.environ.get("PROFILE2MAT_PL"):
        return Path(named)
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache = Path(os.environ.get("PEERSCOPE_CACHE", caches / "peerscope"))
    script = "ompi/mca/common/monitoring/profile2mat.pl"
    sources = ("openmpi-?.?/source", "openmpi-*/source/.peerscope-replaced")
    return next((path for source in sources for path in cache.glob(f"{source}/{script}")), None)


def prof_files(folder: Path) -> Results:
    synthetic.write_all_to_all(folder / "dense", 768)
    prof = folder / "dense.prof"
    measure(*PEERSCOPE, "export", folder / "dense", "--format", "prof", "-o", prof)
    python = (sys.executable, "-c")
    reading = measure(*python, "import peerscope, sys; peerscope.load(sys.argv[1])", prof)
    converting = measure(
        *python, "from peerscope.compat.scripts.profile2mat import main; main()", prof
    )
    yield f".prof of 768 ranks, {prof.stat().st_size / 1e6:.0f} MB: reading {reading}", None
    yield f"  profile2mat    {converting}", None
    if (script := perl_script()) is None:
        yield "  the Perl script was NOT run: set PROFILE2MAT_PL to it", None
        return
    ours = {path: path.read_bytes() for path in folder.glob("*.mat")}
    for path in ours:
        path.unlink()
    perl = measure("perl", script, prof)
    same = ours == {path: path.read_bytes() for path in folder.glob("*.mat")}
    yield f"  profile2mat.pl {perl}, {'the same' if same else 'DIFFERENT'} output", same
    yield (
        f"  reading is {perl.seconds / reading.seconds:.1f} times as fast as the script, "
        f"and profile2mat {perl.seconds / converting.seconds:.1f} times",
        perl.seconds >= LEAST_SPEED_UP * reading.seconds,
    )


def placements() -> Results:
    """Shuffled 16 x 16 x 16 stencils on 64 nodes, against blocks of 4 x 4 x 4."""
    slots = np.full(64, 64)
    nodes = placement.Nodes(slots, np.arange(4096) // 64, recorded=False)
    blocks = 64 * 6 * 16
    for seed in range(3):
        neighbours = synthetic.stencil((16, 16, 16), reach=1, seed=seed)
        ones = np.ones(neighbours.size, np.int64)
        pairs = Pairs(np.repeat(np.arange(4096), 6), neighbours.ravel(), ones, ones)
        start = time.perf_counter()
        ours = placement.place(pairs, nodes, scotch.partition).after_bytes / blocks
        seconds = time.perf_counter() - start
        parts = scotch.partition(pairs.matrix(4096), slots, imbalance=0)
        plain = placement.bytes_between_nodes(pairs, parts)
        yield (
            f"place, shuffle {seed}: {ours:.3f} of the blocks' bytes in {seconds:.1f} s; "
            f"Scotch alone, with nodes as full, {plain / blocks:.3f}",
            ours < MOST_CUT_RATIO,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for results in (prof_files(Path(folder)), placements()):
            for line, met in results:
                print(line if met is None else f"{line}: {verdict(met)}", flush=True)


if __name__ == "__main__":
    judge(main)
