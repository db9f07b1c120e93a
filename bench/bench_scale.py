"""How long `peerscope scale` takes on large runs, and how well it predicts LAMMPS's traffic."""

import argparse
import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import synthetic
from targets import at_most, judge
from usage import measure
from variants import MELT, PEERSCOPE, has_debian_program, peerscope, run_job

MOST_SECONDS = 30
SMALL, LARGE = (2, 4, 8, 16), (32, 64)
PEPTIDE = MELT.parents[1] / "peptide"
ENVIRONMENT = {"OMPI_MCA_mpi_yield_when_idle": "1", "OPENBLAS_NUM_THREADS": "1"}


def speed(folder: Path) -> None:
    runs = [folder / f"stencil-{depth}" for depth in range(6, 26)]
    for depth, run in enumerate(runs, 6):
        synthetic.write_stencil(run, (20, 20, depth))
    cost = measure(*peerscope("scale", *runs, "-o", folder / "page.html"))
    print(f"20 runs of 2,400 to 10,000 ranks, as a page: {cost}")
    print(f"  seconds: {at_most(cost.seconds, MOST_SECONDS, '.1f')}")


def inputs() -> dict[str, str]:
    """LAMMPS's examples, with fewer steps."""
    melt = re.sub(r"(?m)^run\s.*", "run 40", MELT.read_text())
    peptide = re.sub(r"(?m)^run\s.*", "run 10", (PEPTIDE / "in.peptide").read_text())
    return {
        "melt": melt,
        "large-melt": melt.replace("0 10 0 10 0 10", "0 30 0 30 0 30"),
        "peptide": peptide.replace("data.peptide", str(PEPTIDE / "data.peptide")),
    }


def series(runs: Sequence[Path], ranks: int) -> dict[str, Any]:
    command = peerscope("scale", *runs, "--predict", ranks, "--format", "json")
    laws = json.loads(subprocess.check_output(command))["growth"]["laws"]
    return {
        " ".join(dict.fromkeys((one["kind"], one["name"], one["value"]))): one
        for one in laws
        if one["by"] != "communicator"
    }


def predictions(folder: Path, name: str, script: str) -> None:
    (folder / name).write_text(script)
    runs = {ranks: folder / f"{name}-{ranks}" / "run" for ranks in (*SMALL, *LARGE)}
    for ranks, run in runs.items():
        if not run.exists():
            program = ["lmp", "-in", folder / name, "-log", "none"]
            run_job(PEERSCOPE, run.parent, ["-n", ranks, "--bind-to", "none"], program, ENVIRONMENT)
    for ranks in LARGE:
        print(f"\n{name} on {ranks} ranks, from runs on {SMALL}")
        truths = series([runs[SMALL[0]], runs[ranks]], ranks)
        laws = series([runs[small] for small in SMALL], ranks)
        errors: list[float] = []
        held = 0
        for title, one in sorted(laws.items()):
            true = truths[title]["measured"][-1]["count"] if title in truths else 0
            line = f"  {title:38}{true:12,}  {one.get('law', 'no law'):12}"
            if predicted := one.get("prediction"):
                errors.append(predicted["value"] / max(true, 1) - 1)
                inside = predicted["low"] <= true <= predicted["high"]
                held += inside
                line += f"{errors[-1]:+7.1%}  {'in' if inside else 'OUTSIDE'} {predicted['low']:,}"
                line += f" to {predicted['high']:,}"
            print(line)
        print(
            f"  {len(errors)} of {len(laws)} have a law; {errors.count(0)} are right to the unit, "
            f"{held} are in their range, and the largest error is {max(*errors, -min(errors)):.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=Path, help="keep LAMMPS's runs in this folder, and reuse them"
    )
    kept = parser.parse_known_args()[0].runs
    with TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        speed(Path(temporary))
        if has_debian_program("lmp"):
            folder = (kept or Path(temporary)).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            for name, script in inputs().items():
                predictions(folder, name, script)


if __name__ == "__main__":
    judge(main)
