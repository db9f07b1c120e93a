"""What the profiler shim measured. Times are in nanoseconds; names are positions in `names`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from peerscope.model.arrays import Columns, Ints

# The phase of all that happened while recording was stopped.
STOPPED = "(stopped)"


@dataclass(frozen=True, eq=False)
class Calls(Columns):
    """The calls of one routine on one rank, in one phase or from one site."""

    rank: Ints
    routine: Ints
    where: Ints  # the phase's name, or a position in `Profile.sites`
    calls: Ints
    total: Ints
    shortest: Ints
    longest: Ints
    bytes: Ints


@dataclass(frozen=True, eq=False)
class Spans(Columns):
    """One rank's time in one phase, without the phases nested in it."""

    rank: Ints
    phase: Ints  # the empty name is the time outside all phases
    elapsed: Ints
    in_mpi: Ints  # of the thread that spent most
    threads: Ints  # that called MPI


@dataclass(frozen=True, eq=False)
class LoggedCalls(Columns):
    """Single calls. Peer, tag and bytes are -1 if there is none or it is not known."""

    rank: Ints
    routine: Ints
    thread: Ints
    start: Ints  # since MPI_Init returned
    duration: Ints
    peer: Ints
    tag: Ints
    bytes: Ints


@dataclass(frozen=True)
class CallLog:
    calls: LoggedCalls
    limit: int  # for each rank
    left_out: Mapping[int, int]  # by rank


@dataclass(frozen=True)
class Site:
    """A place in the code. What could not be found out is None."""

    module: str  # the executable or shared library
    address: int  # within it, of the instruction after the call
    function: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def source(self) -> str:
        """The file and line, or else the module and address; without folders."""
        if self.file:
            return f"{PurePath(self.file).name}:{self.line}"
        return f"{PurePath(self.module).name}+{self.address:#x}"


@dataclass(frozen=True)
class Comment:
    rank: int
    elapsed: int
    phase: str
    text: str


@dataclass(frozen=True, eq=False)
class Profile:
    names: Sequence[str]
    routines: Calls
    spans: Spans
    sites: Sequence[Site]
    site_calls: Calls
    log: CallLog | None
    comments: Sequence[Comment]
    only_rank: int | None = None

    def of_rank(self, rank: int) -> "Profile":
        log = self.log and replace(
            self.log,
            calls=self.log.calls.take(self.log.calls.rank == rank),
            left_out={rank: self.log.left_out.get(rank, 0)},
        )
        return replace(
            self,
            routines=self.routines.take(self.routines.rank == rank),
            spans=self.spans.take(self.spans.rank == rank),
            site_calls=self.site_calls.take(self.site_calls.rank == rank),
            log=log,
            comments=[comment for comment in self.comments if comment.rank == rank],
            only_rank=rank,
        )


@dataclass(frozen=True)
class LifecycleEvent:
    """A step in the life of one rank's process."""

    rank: int
    name: str
    time: int  # since 1970
    elapsed: int  # when it began, since the end of `origin`
    origin: str  # "init" or "restart"
    duration: int | None
    file: str | None

    @property
    def end_time(self) -> int:
        # `init` is dated by its end, which is where elapsed times start.
        return self.time + (self.duration or 0) * (self.name != "init")


@dataclass(frozen=True)
class Segment:
    """The life of one launch in a run that was resumed. Times are since 1970."""

    job: int
    began: int
    ended: int
    restarted: int | None  # the end of its first restart
    last_checkpoint: int | None  # the end of its last checkpoint
