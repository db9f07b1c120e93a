"""How long `peerscope scale` takes on large runs, and how often its ranges hold the truth."""

import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import synthetic
from peerscope import load
from peerscope.analyse import growth
from peerscope.analyse.predictions import REACH
from peerscope.model import Amount
from targets import at_most, judge, verdict
from usage import measure
from variants import MELT, PEERSCOPE, has_debian_program, peerscope, run_job

MOST_SECONDS = 30
SIZES = (2, 4, 8, 16, 32, 64)
FEWEST = 3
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


def record_lammps(folder: Path) -> None:
    for name, script in inputs().items():
        (folder / name).mkdir(parents=True)
        (folder / f"in.{name}").write_text(script)
        for ranks in SIZES:
            program = ["lmp", "-in", folder / f"in.{name}", "-log", "none"]
            run_job(
                PEERSCOPE, folder / "job", ["-n", ranks, "--bind-to", "none"], program, ENVIRONMENT
            )
            (folder / "job/run").rename(folder / name / str(ranks))


def _cases(known: int, reach: float) -> list[str]:
    if reach > REACH:
        return ["beyond the reach"]
    return [
        "all",
        f"from {min(known, FEWEST + 1)} sizes",
        f"up to {2 if reach <= 2 else REACH} times",
    ]


def score(folder: Path) -> None:
    """Each larger run is predicted from the first three sizes, the first four, and so on."""
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for program in sorted(one for one in folder.iterdir() if one.is_dir()):
        paths = sorted(program.glob("[0-9]*"), key=lambda path: int(path.name))
        runs = [(int(path.name), growth.loads(load(path))) for path in paths]
        for known in range(FEWEST, len(runs)):
            for ranks, truths in runs[known:]:
                series = growth.of_runs(runs[:known], ranks).series
                wholes = [(one.part.kind, one.counts) for one in series if one.part.by == "kind"]
                for one in series:
                    kind = "user" if one.part.kind == "rma" else str(one.part.kind)
                    if one.part.by != "kind" and (one.part.kind, one.counts) in wholes:
                        continue
                    kind += " by communicator" * (kind == "user" and one.part.by != "kind")
                    truth, found = (
                        getattr(truths.get(one.part, Amount()), one.value),
                        one.prediction,
                    )
                    for sizes in _cases(known, ranks / runs[known - 1][0]):
                        tallies[kind, sizes].update(
                            figures=1,
                            predicted=bool(found),
                            held=bool(found and found.low <= truth <= found.high),
                            narrow=bool(found and found.high <= 2 * found.low),
                        )
    for (kind, sizes), tally in sorted(tallies.items()):
        line = f"{kind}, {sizes}: " + ", ".join(f"{n} {k}" for k, n in tally.items())
        if sizes == "all" and tally["predicted"]:
            line += f"; 9 in 10 hold: {verdict(tally['held'] >= 0.9 * tally['predicted'])}"
        if (kind, sizes) == ("user", "all"):
            line += f"; 3 in 4 are narrow: {verdict(tally['narrow'] >= 0.75 * tally['figures'])}"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="only score the runs RUNS/PROGRAM/RANKS")
    if given := parser.parse_known_args()[0].runs:
        return score(given)
    with TemporaryDirectory(prefix="peerscope-bench.") as temporary:
        speed(Path(temporary))
        if has_debian_program("lmp"):
            record_lammps(Path(temporary, "lammps"))
            score(Path(temporary, "lammps"))
    return None


if __name__ == "__main__":
    judge(main)
