"""The kinds of traffic, and sums of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from peerscope.model.tables import COLLECTIVE_FLOWS, Flow

Kind = Literal["user", "internal", "collective", "rma"]

FLOWS: dict[Kind, tuple[Flow, ...]] = {
    "user": (Flow.USER,),
    "internal": (Flow.INTERNAL,),
    "collective": COLLECTIVE_FLOWS,
    "rma": (Flow.RMA_SENT, Flow.RMA_FETCHED),
}
KINDS = tuple(FLOWS)
# What really travelled. Collective traffic is what calls meant; internal traffic carried it.
SENT_KINDS: tuple[Kind, ...] = ("user", "internal", "rma")
OWN_KINDS: tuple[Kind, ...] = ("user", "rma")  # what the application itself sent

LIBRARY_COMMUNICATORS = "(Open MPI's own)"

KIND_OF_FLOW = {int(flow): kind for kind, flows in FLOWS.items() for flow in flows}


@dataclass(frozen=True)
class Amount:
    """Bytes, and the messages that carried them."""

    bytes: int = 0
    messages: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.bytes + other.bytes, self.messages + other.messages)

    def __bool__(self) -> bool:
        return bool(self.bytes or self.messages)


@dataclass(frozen=True)
class Entry:
    """The sum over all ranks for one communicator name, kind and cause."""

    communicator: str | None  # None if the format does not tell
    kind: Kind
    cause: str
    amount: Amount  # within the job
    other_jobs: Amount
    operations: int  # collective calls, counted at each rank that records them
    buffer_bytes: int  # of uniform collectives, counted once instead of once for each peer
    unsplit_bytes: int  # of collectives, known only as the communicator's total


def by_kind(entries: Iterable[Entry], kinds: Sequence[Kind]) -> dict[Kind, Amount]:
    """The traffic within the job, for each of `kinds`."""
    sums = dict.fromkeys(kinds, Amount())
    for entry in entries:
        if entry.kind in sums:
            sums[entry.kind] += entry.amount
    return sums
