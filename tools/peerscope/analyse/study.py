"""Runs of one program at several sizes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from peerscope.analyse import algorithms, comparable, function_scaling, growth, scaling
from peerscope.analyse.loss_tree import NOTABLE_SECONDS
from peerscope.errors import PeerscopeError
from peerscope.model import SENT_KINDS, Job
from peerscope.model.timing import HIDDEN
from peerscope.wording import counted

# Without a wish, predictions are for this many times the ranks of the largest run.
DEFAULT_REACH = 4


@dataclass(frozen=True)
class Run:
    """What is kept of a job, so that memory need hold only one of many."""

    name: str
    ranks: int
    program: str | None
    arguments: Sequence[str]
    settings: Mapping[str, str]  # empty if they were not recorded
    times: scaling.Times | None
    loads: growth.Loads
    functions: function_scaling.OwnTimes | None
    algorithms: Mapping[str, str]  # by routine: what served most of it
    has_traffic: bool
    shows_queueing: bool  # the time that ranks waited for a processor
    caveats: Sequence[str]

    @classmethod
    def of(cls, name: str, job: Job) -> "Run":
        if gap := comparable.why_incomplete(job):
            raise PeerscopeError(
                f"the record in {name} is incomplete: {gap}. Its times and counts would "
                "mislead: leave it out."
            )
        facts = job.facts.get(0, {})
        settings = {"peerscope's options": ",".join(facts.get("asked", ())), **job.set_up.settings}
        return cls(
            name,
            job.ranks,
            job.launch.executable,
            facts.get("argument", ())[1:],
            settings if job.set_up.pml else {},
            scaling.times_of(job),
            growth.loads(job),
            function_scaling.OwnTimes.of(job),
            {
                one.routine: chief.server
                for one in job.algorithms.served
                if (chief := algorithms.chief(job.algorithms.served, one.routine))
            },
            bool(job.kinds),
            job.timing is not None and HIDDEN not in job.timing.usage.queued,
            job.caveats_on(SENT_KINDS),
        )


@dataclass(frozen=True)
class Study:
    program: str | None
    runs: Sequence[Run]
    scaling: scaling.Scaling
    functions: Sequence[function_scaling.FunctionScaling]
    growth: growth.Growth
    caveats: Sequence[str]

    @property
    def changed_algorithms(self) -> dict[str, dict[int, str]]:
        """By routine, then by ranks."""
        found: dict[str, dict[int, str]] = {}
        for run in self.runs:
            # A collective of one rank moves nothing.
            for routine, server in run.algorithms.items() if run.ranks > 1 else ():
                found.setdefault(routine, {})[run.ranks] = server
        return {routine: by for routine, by in found.items() if len(set(by.values())) > 1}


def of_runs(runs: Sequence[Run], weak: bool, target: int | None, any_program: bool) -> Study:
    runs = sorted(runs, key=lambda run: run.ranks)
    programs = {run.program: run.name for run in reversed(runs) if run.program}
    if len(programs) > 1 and not any_program:
        listed = ", ".join(f"{name} ran {program}" for program, name in programs.items())
        raise PeerscopeError(
            f"the runs are of different programs: {listed}. "
            "If they are builds of one code, add --any-program."
        )
    if runs[0].ranks == runs[-1].ranks:
        which = f"{runs[0].name} is only one run, of" if len(runs) == 1 else "all the runs have"
        raise PeerscopeError(
            f"{which} {counted(runs[0].ranks, 'rank')}. Scaling needs runs of two or more rank "
            "counts; `peerscope report` reads one run, and `peerscope diff` compares two."
        )
    loads = [(run.ranks, run.loads) for run in runs if run.has_traffic]
    times = scaling.of_runs([run.times for run in runs if run.times], weak)
    return Study(
        next(iter(programs), None),
        runs,
        times,
        function_scaling.of_runs([(r.ranks, r.functions) for r in runs if r.functions], times),
        growth.of_runs(loads, target or DEFAULT_REACH * runs[-1].ranks),
        [*_caveats(runs, weak), *_caveats_of_runs(runs)],
    )


def _names(runs: Sequence[Run]) -> str:
    return runs[0].name + (f" and {counted(len(runs) - 1, 'other run')}" if runs[1:] else "")


def _caveats(runs: Sequence[Run], weak: bool) -> Iterator[str]:
    if untimed := [run for run in runs if not run.times]:
        yield f"No times are recorded in {_names(untimed)}: .prof files have none."
    if coarse := [run for run in runs if run.times and run.times.mean_useful is None]:
        yield f"Factors are missing: time in MPI is not known for each rank of {_names(coarse)}."
    if whole := [run for run in runs if run.times and run.times.with_init]:
        yield f"The times of {_names(whole)} include part of MPI_Init and MPI_Finalize."
    if blind := [run for run in runs if run.times and not run.shows_queueing]:
        yield f"Shared cores would go unnoticed in {_names(blind)}: that was not measured."
    if silent := [run for run in runs if not run.has_traffic]:
        yield f"No traffic is recorded in {_names(silent)}."
    known = [run for run in runs if run.program]
    if not weak and (other := [run for run in known if run.arguments != known[0].arguments]):
        yield (
            f"{known[0].name} and {other[0].name} had different arguments. The problem is taken to "
            "be the same; if it grows with the ranks, add --weak."
        )
    known = [run for run in runs if run.settings]
    if other := [run for run in known if run.settings != known[0].settings]:
        changed = dict(known[0].settings.items() ^ other[0].settings.items())
        yield f"{known[0].name} and {other[0].name} also differ in {', '.join(sorted(changed))}."
    if short := [run for run in runs if run.times and run.times.seconds < NOTABLE_SECONDS]:
        yield f"The times of {_names(short)} are under {NOTABLE_SECONDS} s, and largely noise."


def _caveats_of_runs(runs: Sequence[Run]) -> Iterator[str]:
    for caveat in dict.fromkeys(caveat for run in runs for caveat in run.caveats):
        yield f"In {_names([run for run in runs if caveat in run.caveats])}: {caveat}"
