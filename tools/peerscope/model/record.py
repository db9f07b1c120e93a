"""The counts of a whole job, or of one phase."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model.arrays import MAX_COUNT, Ints, Mask, exact_sum, sum_by
from peerscope.model.tables import (
    COLLECTIVE_FLOWS,
    EVERY_PEER,
    INCOMING_FLOWS,
    LATER_PEERS,
    LIBRARY,
    NOBODY,
    OTHER_JOB,
    SPELLED_OUT,
    Counters,
    Flow,
    Groups,
    Memberships,
    Sizes,
)
from peerscope.model.traffic import Pairs, Spreads, Traffic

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

LIBRARY_COMMUNICATORS = "(Open MPI's own)"

_KIND_OF_FLOW = {int(flow): kind for kind, flows in FLOWS.items() for flow in flows}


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


@dataclass(frozen=True, eq=False)
class Record:
    """The tables of all ranks, joined."""

    ranks: int
    names: Sequence[str]
    groups: Groups
    memberships: Memberships
    counters: Counters
    sizes: Sizes
    # Snapshot sections that the model does not interpret: type, rank, then the bytes of each such
    # section. A rank has several if it wrote several, or if a phase of this name came again.
    sections: Mapping[int, Mapping[int, Sequence[bytes]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # With this, no sum of stored counts can wrap round.
        for counts in (self.counters.bytes, self.counters.messages, self.sizes.messages):
            if counts.min(initial=0) < 0 or exact_sum(counts) > MAX_COUNT:
                raise PeerscopeError(f"the counts add up to more than the limit, {MAX_COUNT:,}")

    @cached_property
    def communicators(self) -> tuple[list[str], Ints]:
        """The communicators' names, the library's own under one, and which each membership has."""
        own = np.where(self.memberships.flags & LIBRARY, -1, self.memberships.name)
        used, of_membership = np.unique(own, return_inverse=True)
        return [self.names[n] if n >= 0 else LIBRARY_COMMUNICATORS for n in used], of_membership

    def traffic(self, kinds: Sequence[Kind], communicator: str | None = None) -> Traffic:
        """The sum of these kinds, with rows running as the data does."""
        chosen = _among(self.counters.flow, [flow for kind in kinds for flow in FLOWS[kind]])
        if communicator is not None:
            names, of_membership = self.communicators
            wanted = np.array([name == communicator for name in names], np.bool_)[of_membership]
            chosen &= np.append(wanted, False)[self.counters.membership]
        return self._traffic(chosen, INCOMING_FLOWS)

    def as_recorded(self, flows: Sequence[Flow]) -> Traffic:
        """The sum of these flows, with rows running from the rank that recorded them."""
        return self._traffic(_among(self.counters.flow, flows), ())

    def _traffic(self, chosen: Mask, turned: Sequence[Flow]) -> Traffic:
        """The chosen counters as a matrix, with the flows in `turned` running to their rank."""
        counters = self.counters
        rows = chosen & (counters.peer >= 0) & ((counters.bytes > 0) | (counters.messages > 0))
        rank, peer = counters.rank[rows], counters.peer[rows]
        turn = _among(counters.flow[rows], turned)
        ends = np.where(turn, peer, rank), np.where(turn, rank, peer)
        pairs = Pairs(*ends, counters.bytes[rows], counters.messages[rows])

        uniform = counters.take(chosen & _among(counters.peer, (EVERY_PEER, LATER_PEERS)))
        incoming = _among(uniform.flow, turned).astype(np.int64)
        spreads = [
            Spreads(uniform.rank, start, stop, incoming, uniform.bytes, uniform.messages)
            for start, stop in self._peer_ranges(uniform)
        ]
        return Traffic(
            self.ranks, pairs.merged(), Spreads.join(spreads).merged(), self.groups.members
        )

    def fan_out(self, uniform: Counters) -> tuple[Ints, Ints]:
        """How many processes each uniform counter stands for, in this job and in others."""
        before, after = self._peer_ranges(uniform)
        own = self.groups.count_own(*before) + self.groups.count_own(*after)
        return own, before[1] - before[0] + after[1] - after[0] - own

    def _peer_ranges(self, uniform: Counters) -> list[tuple[Ints, Ints]]:
        """The peers before the rank and after it, as ranges of `groups.members`."""
        start, stop = self.groups.bounds(self.memberships.peers[uniform.membership])
        own = start + self.memberships.position[uniform.membership]
        before = np.where(uniform.peer == EVERY_PEER, np.clip(own, start, stop), start)
        after = np.where(uniform.peer == NOBODY, stop, np.clip(own + 1, start, stop))
        return [(start, before), (after, stop)]

    @cached_property
    def ledger(self) -> list[Entry]:
        """All the sums that need no matrix, in Python integers: they can pass 64 bits."""
        counters = self.counters
        names, of_membership = self.communicators
        shape = (len(names) + 1, len(Flow), max(len(self.names), 1))
        communicator = np.append(of_membership, len(names))[counters.membership]
        keys, line = _compact(
            np.ravel_multi_index((communicator, counters.flow, counters.cause), shape)
        )

        sums = np.zeros((7, len(keys)), object)
        for column, rows in ((0, counters.peer >= 0), (2, counters.peer <= OTHER_JOB)):
            for at, values in enumerate((counters.bytes, counters.messages), column):
                sums[at] += sum_by(line[rows], values[rows], len(keys)).astype(object)

        rows = (counters.peer < 0) & (counters.peer >= NOBODY)
        uniform = counters.take(rows)
        own, others = self.fan_out(uniform)
        size, count = uniform.bytes.astype(object), uniform.messages.astype(object)
        terms = [size * own, count * own, size * others, count * others, count]
        spelled_out = self.memberships.flags[uniform.membership] & SPELLED_OUT != 0
        had_peers = (own + others > 0) | (spelled_out & (uniform.peer == EVERY_PEER))
        terms += [size * had_peers, size * (uniform.peer == NOBODY)]
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, line[rows], term)

        return [
            Entry(
                names[where] if where < len(names) else None,
                _KIND_OF_FLOW[flow],
                self.names[cause],
                Amount(*total[0:2]),
                Amount(*total[2:4]),
                *total[4:],
            )
            for where, flow, cause, total in zip(
                *np.unravel_index(keys, shape), sums.T.tolist(), strict=True
            )
        ]


def _among(values: Ints, wanted: Sequence[int]) -> Mask:
    found = np.zeros(len(values), np.bool_)
    for value in wanted:
        found |= values == int(value)
    return found


def _compact(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, without the sort when the keys are small."""
    if keys.max(initial=0) > len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
