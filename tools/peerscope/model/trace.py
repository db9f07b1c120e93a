"""A trace as tables of events. Times are in nanoseconds, and peers are world ranks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from peerscope.model.arrays import Columns, Ints
from peerscope.model.clocks import Clock, Round
from peerscope.spec.routines import routine_named
from peerscope.spec.stored import NUMBERS

# The peer of a receive from any source, a process of another job, and any tag.
ANY = -1
FOREIGN = -2

# Tracks that are no thread.
PHASES = NUMBERS["TraceStream"]["phases"]
LIFECYCLE = NUMBERS["TraceStream"]["lifecycle"]

# What stands for the root of a collective where no rank can.
NO_ROOT, ROOT_IN_OWN_GROUP, ROOT_IS_SELF = -5, -4, -3

# As stored, `Events.request` of a send, posted receive or collective says only what sort it has.
NONBLOCKING, PERSISTENT = 1, 2


class Event:
    """The values of `Events.what`, in the order that they take within a call.

    They are plain integers because the matching compares millions, and an enum's members are slow.
    Those marked "stored" deal in handles, and a replay turns them into the others.
    """

    # At the start of the call.
    SEND = 0
    COLLECTIVE_BEGIN = 1  # `peer` is the root
    POST = 2  # of a nonblocking receive or a matched probe
    ACCESS = 3  # one-sided; `comm` is the window, and `received` what it fetches
    WINDOW = 4  # made, freed or synchronised; `sent` is 1 for an exclusive lock
    START = 5  # stored; `message` is the handle afterwards
    FREE = 6  # stored
    CANCEL = 7  # stored
    # At its end.
    TAKE = 8  # stored: MPI_Imrecv takes over a matched probe
    REQUEST = 9  # stored: the call returned this handle
    COLLECTIVE_END = 10
    RECEIVE = 11
    DONE = 12  # stored, with the status, in which `peer` is a rank in the communicator
    DONE_CANCELLED = 13  # stored
    SEND_COMPLETE = 14
    CANCELLED = 15
    POLLS = 16  # `sent` is the number of empty polls, and `received` their time inside MPI
    UNFINISHED = 17  # the trace was cut off in this region
    LEAVE = 18
    # Outside calls too.
    ENTER = 19
    REMARK = 20  # it takes no time, like a comment


# What the exports call the figures of a region: its `sent`, and its `received` if there are two.
FIGURES = {Event.POLLS: ("polls", "nanoseconds in MPI"), Event.UNFINISHED: ("unfinished",)}


@dataclass(frozen=True, eq=False)
class Events(Columns):
    """A column means nothing in the rows of events that have no such thing."""

    what: Ints
    time: Ints
    region: Ints  # a position in `Tracks.regions`; of a collective or an access, its routine
    comm: Ints  # a position in `Tracks.communicators`
    peer: Ints
    tag: Ints
    sent: Ints  # bytes
    received: Ints
    request: Ints  # after a replay a number for each start of a request, and 0 in blocking calls
    message: Ints  # after a replay the same in a send and its receive; 0 if the send is missing


class Batch(NamedTuple):
    """Consecutive events of one track. A LEAVE is in the batch of those that describe its call."""

    events: Events
    texts: Sequence[str]  # of its remarks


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

    @property
    def pattern(self) -> str:
        """Of a collective, as in spec/routines.txt."""
        return routine_named(self.base).pattern


COMMENT = Region("comment", "comment")


@dataclass(eq=False)
class Communicator:
    """One object for all members. A window has one of its own."""

    groups: Sequence[Sequence[int]]  # two for an intercommunicator
    name: str

    def peers_of(self, rank: int) -> Sequence[int]:
        """The group in which this member's peers are numbered."""
        first, last = self.groups[0], self.groups[-1]
        return last if first is last or rank in first else first


@dataclass(frozen=True)
class Tracks:
    """Each track reads its batches anew when called, on its rank's own clock.

    `regions` and `cut_off` grow meanwhile.
    """

    batches: Mapping[Track, Callable[[], Iterator[Batch]]]
    regions: Sequence[Region]
    communicators: Sequence[Communicator]
    cut_off: set[int]  # the ranks whose trace ends early
    caveats: Sequence[str]
    zero_of: Callable[[int], int | None] = lambda rank: None  # when its MPI_Init returned


@dataclass(frozen=True)
class Trace:
    """What `--trace` recorded. Only `read_tracks` opens the trace files, which may be huge."""

    rounds: Sequence[Round]  # by rank, then in order
    clocks: Mapping[int, Clock]  # by rank
    nodes: Sequence[str]  # each rank's, even if it was killed before it stored any traffic
    read_tracks: Callable[[], Tracks]
