"""What `--critical-path` measured. Times are nanoseconds unless a name says otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from peerscope.model.arrays import Columns, Ints
from peerscope.model.profile import Site
from peerscope.wording import without_parameters


@dataclass(frozen=True)
class ThreadTimes:
    """A row for each thread and phase."""

    rank: Ints
    thread: Ints
    phase: Ints  # a position in CriticalPath.names
    useful: Ints


@dataclass(frozen=True)
class PathTimes:
    """A row for each rank and phase: how far the longest paths grew meanwhile."""

    rank: Ints
    phase: Ints
    threads: Ints
    elapsed: Ints
    process_useful: Ints  # along the edges inside the process, like the next
    process_outside_mpi: Ints
    useful: Ints  # along all edges, like the next two
    outside_mpi: Ints
    outside_openmp: Ints


@dataclass(frozen=True, eq=False)
class Waits(Columns):
    """A row for each waiting rank, rank waited for, routine and call site."""

    rank: Ints
    on: Ints
    routine: Ints  # a position in CriticalPath.names
    site: Ints  # a position in CriticalPath.sites, or -1
    time: Ints


@dataclass(frozen=True)
class CallPlace:
    """An MPI call in the application's own code. What is not known is None."""

    routine: str | None = None
    function: str | None = None
    file: str | None = None
    line: int | None = None
    address: str | None = None  # such as `app+0x12a4`, if there is no line

    def __str__(self) -> str:
        function = f" in {without_parameters(self.function)}" if self.function else ""
        source = f"{PurePath(self.file).name}:{self.line}" if self.file else self.address
        return f"{self.routine or 'an MPI call'}{function}{f' ({source})' if source else ''}"


@dataclass(frozen=True)
class Delay:
    """Code that one rank ran between two MPI calls, and the waiting that goes back to it."""

    rank: int
    after: CallPlace  # the call that the code follows
    before: CallPlace  # the call that it leads to
    seconds: float  # summed over the ranks that waited, at first hand or through others
    waiters: tuple[int, ...]  # ascending

    @property
    def place(self) -> str:
        """Such as `between MPI_Send in step (slow.c:41) and MPI_Barrier in main (slow.c:77)`."""
        if self.after.routine and self.after == self.before:
            return f"between its calls of {self.after}"
        if self.after.routine:
            return f"between {self.after} and {self.before}"
        return f"before {self.before}" if self.before.routine else "at an unknown place"


@dataclass(frozen=True, eq=False)
class ProcessorWaits(Columns):
    """For each rank: how long its threads together were ready to run, but had no processor."""

    rank: Ints
    waited: Ints
    at_work: Ints  # the part outside MPI and OpenMP, which is left out of the useful time


@dataclass(frozen=True, eq=False)
class Stretches(Columns):
    """A row for each piece of code that a rank ran between two calls, by rank."""

    rank: Ints
    number: Ints  # on that rank
    time: Ints
    leading: Ints  # 1 if it took most of the rank's last work
    after: Ints  # a position in `Blame.calls`, like the next
    before: Ints


@dataclass(frozen=True, eq=False)
class Charges(Columns):
    """Waiting, and the rank and stretch that it goes back to."""

    waiter: Ints
    rank: Ints
    stretch: Ints  # its number on that rank
    time: Ints


@dataclass(frozen=True, eq=False)
class Shares(Columns):
    """The useful time of each worker on the longest path that ends at each rank."""

    rank: Ints
    worker: Ints
    useful: Ints


@dataclass(frozen=True)
class Blame:
    """What the ranks stored of where their waits began."""

    calls: Sequence[tuple[str, Site | None]]  # a routine, and where it is called
    stretches: Stretches
    charges: Charges
    shares: Shares
    last_waits: tuple[int, Ints] | None  # the last rank to call MPI_Finalize; how long each waited


@dataclass(frozen=True, eq=False)
class CriticalPath:
    names: Sequence[str]  # the first is empty: outside all phases
    threads: ThreadTimes
    paths: PathTimes
    waits: Waits  # longest first
    sites: Sequence[Site]
    shares: Mapping[int, float]  # seconds on the critical path by rank, largest first
    calls: Mapping[str, int]  # by sort: send, receive, wait and so on
    peak_bytes: Mapping[int, int]  # by rank
    has_openmp: bool
    missing: Sequence[int]  # ranks that stored nothing
    has_mpi: bool = True
    blame: Blame | None = None
    delays: tuple[Delay, ...] = ()  # costliest first; `peerscope.load` works them out from that
    processor_waits: ProcessorWaits | None = None  # None unless every rank's kernel shows them
