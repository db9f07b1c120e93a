"""What `import peerscope` gives: a job that can also analyse and show itself."""

from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any

from peerscope import model, read
from peerscope.analyse import times, waits
from peerscope.analyse.code import code_of
from peerscope.analyse.delays import delays_of
from peerscope.analyse.diagnosis import Diagnosis, diagnose
from peerscope.analyse.efficiency import whole_run
from peerscope.analyse.functions import Function, Library, Pause, functions, libraries, mpi_waits
from peerscope.analyse.last_stacks import Group, groups_of
from peerscope.analyse.losses import CoreHours, core_hours, efficiencies
from peerscope.analyse.times import CallSum
from peerscope.analyse.waits import Wait, WaitedFor
from peerscope.model.accounting import breakdown_of, run_seconds, times_of
from peerscope.model.breakdown import Breakdown
from peerscope.model.critical_path import Delay
from peerscope.model.rank_times import RankTimes


@dataclass(frozen=True)
class Efficiency:
    """From 0 to 1. `parallel` is `load_balance` times `communication`.

    That is `serialisation` times `transfer`, which only `run --critical-path` measures.
    """

    parallel: float
    load_balance: float
    communication: float
    serialisation: float | None = None
    transfer: float | None = None


class Job(model.Job):
    """One launch: what was recorded of it, and what follows from that.

    The figures are those of the JSON report. What was not measured is None.
    """

    @property
    def run_seconds(self) -> float | None:
        """From the end of MPI_Init to MPI_Finalize, on the rank that took longest."""
        return run_seconds(self)

    @property
    def times(self) -> RankTimes | None:
        """Each rank's elapsed, MPI and compute seconds."""
        return times_of(self)

    @property
    def breakdown(self) -> Breakdown | None:
        """Each rank's whole life, by use."""
        return breakdown_of(self)

    @property
    def routines(self) -> list[CallSum] | None:
        """The calls of each MPI routine, most time first. It needs `run --profile`."""
        return times.routines(self.profile) if self.profile else None

    @property
    def functions(self) -> list[Function] | None:
        """Where the computing goes, most time of their own first."""
        return list(functions(code)) if (code := code_of(self)) else None

    @property
    def libraries(self) -> list[Library] | None:
        """The same by executable and library."""
        return libraries(code) if (code := code_of(self)) else None

    @property
    def mpi_callers(self) -> list[Pause] | None:
        """The lines of the application at which ranks are in MPI, most time first."""
        return mpi_waits(code) if (code := code_of(self)) else None

    @property
    def last_stacks(self) -> list[Group] | None:
        """Where the ranks of an unfinished job were last seen, the odd ones first."""
        return list(groups_of(self)) if self.stacks else None

    @property
    def core_hours(self) -> CoreHours | None:
        """What the job cost, and the share of each use."""
        return core_hours(self)

    @property
    def efficiency(self) -> Efficiency | None:
        """Of the whole run."""
        if self.critical_path is not None:
            whole = whole_run(self.critical_path)
            return Efficiency(**whole.factors.by_name()) if whole else None
        if (factors := efficiencies(self)) is None:
            return None
        return Efficiency(factors.parallel, factors.load_balance, factors.communication)

    @property
    def waits(self) -> list[Wait] | None:
        """Who waited for whom, longest first. It needs `run --critical-path`."""
        return waits.by_routine(self.critical_path) if self.critical_path else None

    @property
    def waited_for(self) -> list[WaitedFor] | None:
        """Those waits summed for each rank waited for, longest first."""
        return waits.waited_for(self.critical_path) if self.critical_path else None

    @property
    def delays(self) -> list[Delay] | None:
        """The ranks and the code that those waits go back to, costliest first."""
        return list(self.critical_path.delays) if self.critical_path else None

    @property
    def diagnosis(self) -> list[Diagnosis]:
        """Why the job is slow, costliest first. It is empty if no cause was found."""
        return list(diagnose(self))

    def _repr_html_(self) -> str:
        """For notebooks."""
        from peerscope.render import report, sections

        return report.as_frame(self, sections.sections_of(bool(self.kinds)))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """For IPython in a terminal, and notebooks that show no HTML."""
        from peerscope.render import report, sections

        printer.text(report.as_summary(self, sections.sections_of(bool(self.kinds))))


def load(path: str | PathLike[str], *more: str | PathLike[str], job: int | None = None) -> Job:
    """Read a run folder, or .prof files given as a prefix, a folder or a list.

    `job` chooses among the launches of a run folder, counting from 1 in the order they started.
    Raises PeerscopeError if the input is ambiguous or holds no run, OSError if it is unreadable.
    """
    found = read.load(path, *more, job=job)
    if found.critical_path is not None:
        found = replace(found, critical_path=replace(found.critical_path, delays=delays_of(found)))
    return Job(**{one.name: getattr(found, one.name) for one in fields(found) if one.init})
