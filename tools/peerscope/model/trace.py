"""A trace as streams of events. Times are in nanoseconds, and peers are world ranks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# The peer of a receive from any source, a process of another job, and any tag.
ANY = -1
FOREIGN = -2

# Tracks that are no thread.
PHASES = -2
LIFECYCLE = -3

# What stands for the root of a collective where no rank can.
NO_ROOT, ROOT_IN_OWN_GROUP, ROOT_IS_SELF = -5, -4, -3

# A figure of a run of empty polls. The rest of its length is the application's.
IN_POLLS = "nanoseconds in MPI"


class Round(NamedTuple):
    """One rank's part in one comparison of clocks, on its own clock but for `answered`."""

    rank: int
    began: int
    duration: int
    sent: int
    answered: int  # the partner's clock, at some moment between `sent` and `returned`
    returned: int
    partner: int  # a lower rank; -1 on rank 0
    shared: bool  # it reads its partner's clock, and measured nothing


class Track(NamedTuple):
    rank: int
    stream: int  # a thread's number, PHASES or LIFECYCLE

    @property
    def name(self) -> str:
        return {PHASES: "phases", LIFECYCLE: "lifecycle"}.get(self.stream, f"thread {self.stream}")

    @property
    def order(self) -> tuple[int, bool, int]:
        """By rank, and threads first."""
        return self.rank, self.stream < 0, abs(self.stream)


class Region(NamedTuple):
    name: str
    # point-to-point, wait, polling, collective, one-sided, file, other, phase, lifecycle, peerscope
    kind: str
    base: str = ""  # of an MPI routine, its blocking form


@dataclass(eq=False)
class Communicator:
    """One object for all members. A window has one of its own."""

    id: int
    groups: Sequence[Sequence[int]]  # two for an intercommunicator
    name: str


class Enter(NamedTuple):
    region: Region


class Leave(NamedTuple):
    region: Region
    figures: Mapping[str, int] | None = None


class Remark(NamedTuple):
    """Something that takes no time, such as a comment."""

    region: Region
    text: str


class Envelope(NamedTuple):
    comm: Communicator
    peer: int
    tag: int
    bytes: int


class Send(NamedTuple):
    envelope: Envelope
    arrow: int  # the same in its Receive
    request: int | None


class Receive(NamedTuple):
    envelope: Envelope
    arrow: int | None  # None if the send is not in the trace
    request: int | None


class Collective(NamedTuple):
    """At the end of a blocking call, or where its request completes."""

    comm: Communicator
    routine: str  # the blocking form
    root: int  # or NO_ROOT, ROOT_IN_OWN_GROUP or ROOT_IS_SELF
    sent: int
    received: int
    request: int | None = None


class Access(NamedTuple):
    window: Communicator
    routine: str  # the blocking form
    target: int
    sent: int
    fetched: int


class Progress(NamedTuple):
    """A step of a request that no other event tells of."""

    step: Literal["receive posted", "send complete", "cancelled"]
    request: int


class CollectiveBegins(NamedTuple):
    collective: Collective


Event = Enter | Leave | Remark | Send | Receive | Collective | CollectiveBegins | Access | Progress


class Completion(NamedTuple):
    """A request's handle and status. The source is a position among the peers."""

    handle: int
    cancelled: bool = False
    source: int = ANY
    tag: int = ANY
    bytes: int = 0


@dataclass(slots=True)
class Details:
    """What one call did, as stored: requests are still handles."""

    send: Envelope | None = None
    received: Envelope | None = None
    wanted: Envelope | None = None
    senders: Sequence[int] = ()  # the peers of `wanted`
    collective: Collective | None = None
    access: Access | None = None
    taken: int | None = None  # the message of a matched probe
    handle: int | None = None  # the new request
    persistent: bool = False
    cancelled: int | None = None
    freed: int | None = None
    starts: list[tuple[int, int]] = field(default_factory=list)  # the handle before and after
    completions: list[Completion] = field(default_factory=list)


class Returned(NamedTuple):
    """Follows a call's Details, at the time of its return."""

    details: Details


Step = Enter | Leave | Remark | Details | Returned


@dataclass(frozen=True)
class Trace:
    """Each track reads its steps anew when called, on its rank's own clock."""

    tracks: Mapping[Track, Callable[[], Iterator[tuple[int, Step]]]]
    cut_off: set[int]  # the ranks whose trace ends early; it may grow while tracks are read
    caveats: Sequence[str]
