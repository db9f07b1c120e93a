"""The counts of a whole job, or of one phase."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from peerscope import parallel
from peerscope.model.amounts import FLOWS, OWN_KINDS, Entry, Kind
from peerscope.model.arrays import Ints, Mask, among, sum_by
from peerscope.model.communicators import by_name, peer_ranges
from peerscope.model.loads import Loads, Sent
from peerscope.model.sums import Sums, single_pairs, sums_of
from peerscope.model.tables import (
    EVERY_PEER,
    INCOMING_FLOWS,
    NOBODY,
    Counters,
    Counts,
    Flow,
    Groups,
    Memberships,
    Sizes,
)
from peerscope.model.traffic import Pairs, Spreads, Traffic, side_by_side

R = TypeVar("R")
Choice = Callable[[Counters], Mask]
# Snapshot sections that the model does not interpret: type, rank, then the bytes of each such
# section. A rank has several if it wrote several, or if a phase of this name came again.
Sections = Mapping[int, Mapping[int, Sequence[bytes]]]


@dataclass(frozen=True, eq=False)
class Record:
    """The tables of all ranks. `counters` and `sizes` read all of a large run into memory."""

    ranks: int
    names: Sequence[str]
    groups: Groups
    memberships: Memberships
    counts: Counts
    node_of_rank: Ints | None = None  # with it, the loads are added up with the other sums
    read_sections: Callable[[], Sections] = dict

    @cached_property
    def sections(self) -> Sections:
        return self.read_sections()

    @cached_property
    def counters(self) -> Counters:
        return Counters.join(list(self.each_part(lambda counters, _: counters)))

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes.join(list(self.each_part(lambda _, sizes: sizes)))

    def each_part(self, work: Callable[[Counters, Sizes], R]) -> Iterator[R]:
        ranges = list(pairwise(self.counts.bounds))
        return parallel.in_order(lambda ends: work(*self.counts.between(*ends)), ranges, "reading")

    @cached_property
    def sums(self) -> Sums:
        return sums_of(self)

    @property
    def ledger(self) -> Sequence[Entry]:
        """All the sums that need no matrix."""
        return self.sums.ledger

    @cached_property
    def sent(self) -> Sent:
        if self.sums.sent:
            return self.sums.sent
        sent, both = Sent(self._nodes), [self.traffic(OWN_KINDS), self.traffic(["internal"])]
        for part in side_by_side(
            both, lambda *ends: sent.part(*(one.between(*ends) for one in both))
        ):
            sent.add(part)
        return sent

    def loads(self, traffic: Traffic) -> Loads:
        return Loads.of(traffic, self._nodes)

    @property
    def _nodes(self) -> Ints:
        return np.zeros(self.ranks, np.int32) if self.node_of_rank is None else self.node_of_rank

    @cached_property
    def communicators(self) -> tuple[list[str], Ints]:
        """The communicators' names, the library's own under one, and which each membership has."""
        return by_name(self.memberships, self.names)

    def traffic(
        self, kinds: Sequence[Kind], communicator: str | None = None, only: Choice | None = None
    ) -> Traffic:
        """The sum of these kinds, with rows running as the data does."""
        if communicator is not None:
            names, of_membership = self.communicators
            wanted = np.array([name == communicator for name in names], np.bool_)[of_membership]
            only = _of_memberships(np.append(wanted, False))
        return self._traffic([flow for kind in kinds for flow in FLOWS[kind]], INCOMING_FLOWS, only)

    def as_recorded(self, flows: Sequence[Flow]) -> Traffic:
        """The sum of these flows, with rows running from the rank that recorded them."""
        return self._traffic(flows, (), None)

    def _traffic(
        self, flows: Sequence[Flow], turned: Sequence[Flow], only: Choice | None
    ) -> Traffic:
        """The chosen counters as a matrix, with the flows in `turned` running to their rank."""

        def chosen(counters: Counters, wanted: Sequence[int]) -> Mask:
            rows = among(counters.flow, wanted)
            return rows & only(counters) if only else rows

        sums = self.sums
        by_peer = [flow for flow in flows if flow in sums.flows_by_peer]
        outgoing = [flow for flow in by_peer if flow not in turned]
        incoming = [flow for flow in by_peer if flow in turned]

        def between(first: int, stop: int) -> Pairs:
            parts = []
            if outgoing:
                counters = self.counts.counters(first, stop)
                parts.append(single_pairs(counters, chosen(counters, outgoing)))
            if incoming:
                peers = sums.incoming.peer
                ends = np.searchsorted(peers, np.array([first, stop], peers.dtype))
                counters = sums.incoming.take(slice(*ends))
                parts.append(single_pairs(counters, chosen(counters, incoming), incoming))
            return Pairs.join(parts).merged()

        uniform = sums.operations
        uniform = uniform.take(chosen(uniform, flows) & (uniform.peer != NOBODY))
        spreads = self._spreads(uniform, among(uniform.flow, turned).astype(np.int8))
        bounds = self.counts.bounds if outgoing else (0, self.ranks)
        found = Traffic(self.ranks, bounds, between, spreads, self.groups.members)
        return found.with_pairs(found.pairs) if len(bounds) == 2 else found

    def _spreads(self, uniform: Counters, incoming: Ints) -> Spreads:
        group = self.memberships.peers[uniform.membership].astype(np.int64) + 1
        key = (
            (uniform.rank.astype(np.int64) * 4 + incoming * 2 + (uniform.peer == EVERY_PEER)) << 32
        ) | group
        _, first, row = np.unique(key, return_index=True, return_inverse=True)
        counts = [sum_by(row, one, len(first)) for one in (uniform.bytes, uniform.messages)]
        uniform, incoming = uniform.take(first), incoming[first]
        return Spreads.join(
            [
                Spreads(uniform.rank, start, stop, incoming, *counts).take(start < stop)
                for start, stop in peer_ranges(uniform, self.memberships, self.groups)
            ]
        )

    def for_matrices(self) -> "Record":
        """In less memory: without what only the diagnosis and the API read."""
        record = replace(self, read_sections=dict)
        none = np.zeros((0, 0), np.int64)
        vars(record)["sums"] = replace(self.sums, sent=None, small_sends=none, small_accesses=none)
        return record

    def renamed(self, names: Sequence[str], of_membership: Ints) -> "Record":
        """With other names for its communicators."""
        memberships = replace(self.memberships, name=of_membership)
        return replace(self, names=names, memberships=memberships, node_of_rank=None)


def _of_memberships(is_wanted: Mask) -> Choice:
    return lambda counters: is_wanted[counters.membership]
