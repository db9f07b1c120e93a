"""One launch of an MPI application."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from peerscope import sparse
from peerscope.errors import PeerscopeError
from peerscope.model.algorithms import Algorithms
from peerscope.model.amounts import KINDS, Amount, Kind, by_kind
from peerscope.model.arrays import Ints, Mask
from peerscope.model.critical_path import CriticalPath
from peerscope.model.profile import LifecycleEvent, Profile, Segment
from peerscope.model.progress import History
from peerscope.model.record import Record
from peerscope.model.set_up import SetUp
from peerscope.model.stacks import Stacks
from peerscope.model.tables import UNKNOWN
from peerscope.model.timing import Timing
from peerscope.model.trace import Trace
from peerscope.model.traffic import VALUES, Traffic, Value
from peerscope.model.unfinished import Unfinished
from peerscope.wording import choices

UNKNOWN_NODE = "(unknown)"
NOT_TURNED = (
    "In .prof files gathers and reductions cannot be turned round: "
    "in the collective matrix they run from the root."
)
NO_PARTITIONER = "Scotch's program scotch_gmap is not on PATH (on Debian, install scotch)"
PLACEMENT_UNCHECKED = f"Placement was not checked: {NO_PARTITIONER}."
# Up to so many counters, the diagnosis tries other placements.
MOST_PLACED_ROWS = 1_000_000
TOO_LARGE_TO_PLACE = "Placement was not checked in so large a run: `peerscope place` does that."
SAMPLED_RANKS = "Functions and figures over time are those of"

Facts = Mapping[str, Sequence[str]]
By = Literal["rank", "node"]
# Takes a symmetric graph, the parts' sizes, and the share by which it may miss them, or None to be
# quick rather than good. Returns each vertex's part.
Partitioner = Callable[["sparse.csr_array", Ints, float | None], Ints]


@dataclass(frozen=True)
class Launch:
    """What sets a job apart from the others in its run folder. None means not recorded."""

    number: int
    ranks: int
    completed: bool
    nodes: int | None = None
    command: str | None = None
    seconds: float | None = None
    openmpi: str | None = None
    spawned: bool = False
    user: str | None = None
    started: str | None = None  # in ISO 8601, UTC
    executable: str | None = None  # its base name, or its script's under an interpreter
    batch_id: str | None = None
    batch_step: str | None = None
    account: str | None = None
    partition: str | None = None
    # No rank is known to have stopped short, though the record of some may be missing.
    has_only_gaps: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """Everything recorded of one launch. `peerscope.load` makes it."""

    launch: Launch
    launches: Sequence[Launch]  # all in the run, this one included
    kinds: Sequence[Kind]  # those that were measured
    totals: Record
    recorded: Mask  # for each rank: has it any counts?
    completed: Mask  # for each rank: are they whole?
    node_of_rank: Ints  # a position in `nodes`, or UNKNOWN
    caveats: Sequence[str]
    inputs: Sequence[Path]  # every file of the run
    nodes: Sequence[str] = ()  # in the order of their lowest ranks
    phases: Mapping[str, Record] = field(default_factory=dict)  # in the order they first ended
    facts: Mapping[int, Facts] = field(default_factory=dict)  # by rank
    folder: Path | None = None  # the job's folder inside the run folder
    profile: Profile | None = None
    lifecycle: Sequence[LifecycleEvent] = ()  # by rank, then in order
    segments: Sequence[Segment] = ()  # of the whole run, if several of its launches were timed
    critical_path: CriticalPath | None = None
    trace: Trace | None = None
    unfinished: Unfinished = field(default_factory=Unfinished)  # those with a snapshot
    history: Sequence[History] = ()  # of each node that has one
    partitioner: Partitioner | None = None  # if this machine has one
    missing: Sequence[str] = ()  # the caveats on times that were asked for and not measured
    timing: Timing | None = None
    stacks: Stacks | None = None
    algorithms: Algorithms = field(default_factory=Algorithms)
    is_discreet: bool = False  # its sentences are for others than its owner, and name no code
    set_up: SetUp = field(default_factory=SetUp)
    _matrices: dict[tuple[Kind, ...], Traffic] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"Job({self.launch})"

    @property
    def ranks(self) -> int:
        return self.launch.ranks

    @property
    def communicators(self) -> list[str]:
        """The names that `comm` may take."""
        records = (self.totals, *self.phases.values())
        return list(dict.fromkeys(name for r in records for name in r.communicators[0]))

    @property
    def splits_communicators(self) -> bool:
        """Whether each message's communicator is known. .prof files do not tell."""
        return self.folder is not None

    @property
    def spans_nodes(self) -> bool:
        """Whether it ran on several nodes, and each rank's is known."""
        return len(self.nodes) > 1 and UNKNOWN not in self.node_of_rank

    @property
    def has_threads_in_mpi(self) -> bool:
        """Whether the times of the threads that started MPI do not tell when the ranks wait."""
        return self.timing is not None and bool(len(self.timing.threaded_ranks))

    def caveats_on(self, kinds: Sequence[Kind]) -> list[str]:
        """The caveats that bear on matrices of these kinds."""
        beside = [
            PLACEMENT_UNCHECKED,
            TOO_LARGE_TO_PLACE,
            *([] if "collective" in kinds else [NOT_TURNED]),
        ]
        return [one for one in self.caveats if not one.startswith((SAMPLED_RANKS, *beside))]

    def why_no_times(self, otherwise: str) -> str:
        """The cause and cure if times were asked for and all are missing."""
        return " ".join(self.missing) if self.missing and not self.profile else otherwise

    def record(self, phase: str | None = None) -> Record:
        """The tables of the whole job, or of one phase."""
        if phase is None:
            return self.totals
        if phase not in self.phases:
            raise PeerscopeError(f"no phase is named {phase!r}. Phases: {choices(self.phases)}.")
        return self.phases[phase]

    def nested_phases(self, phase: str) -> list[str]:
        return [name for name in self.phases if name.startswith(f"{phase}/")]

    def total(
        self, kind: Kind = "user", *, phase: str | None = None, comm: str | None = None
    ) -> Amount:
        """The exact sum of a matrix, without building it."""
        self._check((kind,), comm)
        ledger = self.record(phase).ledger
        return by_kind((e for e in ledger if comm in (None, e.communicator)), [kind])[kind]

    def traffic(
        self,
        *kinds: Kind,
        phase: str | None = None,
        comm: str | None = None,
        by: By = "rank",
    ) -> Traffic:
        """The sum of `kinds` as a matrix in which uniform collectives stay symbolic."""
        self._check(kinds, comm)
        if phase is None and comm is None:
            if kinds not in self._matrices:
                self._matrices[kinds] = self.totals.traffic(kinds)
            traffic = self._matrices[kinds]
        else:
            traffic = self.record(phase).traffic(kinds, comm)
        return traffic if by == "rank" else self.by_node(traffic)

    def matrix(
        self,
        kind: Kind = "user",
        value: Value = "bytes",
        *,
        phase: str | None = None,
        comm: str | None = None,
        by: By = "rank",
    ) -> "sparse.csr_array":
        """`matrix[source, destination]`, as 64-bit integers."""
        if value not in VALUES:
            raise PeerscopeError(f"no value is named {value!r}. Values: {choices(VALUES)}.")
        traffic = self.traffic(kind, phase=phase, comm=comm, by=by)
        return traffic.expanded().matrix(traffic.size, value)

    @cached_property
    def node_labels(self) -> list[str]:
        """The rows of a matrix by node: the nodes, then one for the ranks that left no record."""
        return [*self.nodes, *([UNKNOWN_NODE] if UNKNOWN in self.node_of_rank else [])]

    @property
    def label_of_rank(self) -> Ints:
        """Each rank's position in `node_labels`."""
        if not self.nodes:
            raise PeerscopeError("this run does not record nodes; .prof files never do")
        return self.node_of_rank % len(self.node_labels)

    def by_node(self, traffic: Traffic) -> Traffic:
        """A matrix between ranks, summed into one between `node_labels`."""
        return traffic.regrouped(self.label_of_rank, len(self.node_labels))

    def _check(self, kinds: Sequence[Kind], comm: str | None) -> None:
        for kind in kinds:
            if kind not in KINDS:
                raise PeerscopeError(f"no kind is named {kind!r}. Kinds: {choices(KINDS)}.")
        if comm is not None and not self.splits_communicators:
            raise PeerscopeError(".prof files do not tell which communicator carried a message")
        if comm is not None and comm not in self.communicators:
            raise PeerscopeError(
                f"no communicator is named {comm!r}. Communicators: {choices(self.communicators)}."
            )
