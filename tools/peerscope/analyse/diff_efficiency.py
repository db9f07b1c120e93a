"""What changed between the critical paths of two runs. Being times, they never decide."""

from collections.abc import Iterator
from dataclasses import replace

from peerscope.analyse.diff import Comparison, Labels, Measures, Runs
from peerscope.analyse.efficiency import whole_run
from peerscope.model import Job

_SHOWN_PERCENT = 3.0


def comparisons(runs: Runs) -> Iterator[Comparison]:
    if _factors(runs.before) and _factors(runs.after):
        loose = replace(runs, tolerance=_SHOWN_PERCENT)
        yield replace(loose.compare("efficiency", "Efficiency", ["name"], _factors), decides=False)


def caveats(runs: Runs) -> Iterator[str]:
    if bool(before := _factors(runs.before)) != bool(_factors(runs.after)):
        which = "first" if before else "second"
        yield f"Only the {which} run has a critical path, so efficiencies are not compared."


def _factors(job: Job) -> dict[Labels, Measures]:
    path = job.critical_path
    if path is None or (whole := whole_run(path)) is None:
        return {}
    return {(name,): {"factor": value} for name, value in whole.factors.by_name().items()}
