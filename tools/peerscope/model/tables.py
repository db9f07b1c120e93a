"""The tables that readers fill. docs/run-folder.md describes their stored form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from peerscope.model.arrays import Columns, Ints
from peerscope.spec.stored import enumeration

# Values of `Counters.peer` that are not world ranks.
EVERY_PEER = -1
LATER_PEERS = -2
NOBODY = -3
OTHER_JOB = -16

# Bits of `Memberships.flags`.
FREED = 1
LIBRARY = 2
SPELLED_OUT = 4  # it has no peers; counters for single peers repeat what uniform ones stood for

# A membership, group or node that was not recorded.
UNKNOWN = -1

BUCKETS = 66
# The `Sizes.flow` of .prof files, whose histograms cover user and internal messages together.
USER_AND_INTERNAL = 2

# What a counter counts.
Flow: Any = enumeration("TrafficKind")
COLLECTIVE_FLOWS = (Flow.ONE_TO_ALL, Flow.ALL_TO_ONE, Flow.ALL_TO_ALL)
INCOMING_FLOWS = (Flow.ALL_TO_ONE, Flow.RMA_FETCHED)


@dataclass(frozen=True, eq=False)
class Counters(Columns):
    """Counts at the rank that recorded them.

    Bytes under the peer NOBODY are a communicator's total from a .prof file. They repeat bytes
    that stand, without a membership, under single peers.
    """

    rank: Ints
    peer: Ints
    flow: Ints
    membership: Ints  # a row of `Memberships`, or UNKNOWN
    cause: Ints  # a position in `Record.names`
    bytes: Ints
    messages: Ints


@dataclass(frozen=True, eq=False)
class Memberships(Columns):
    """One row for each rank's membership of a communicator."""

    rank: Ints
    name: Ints  # a position in `Record.names`
    local: Ints  # a group, or UNKNOWN
    peers: Ints  # the remote group of an intercommunicator, else the local one
    position: Ints  # the rank's position in `peers`, or -1 on an intercommunicator
    flags: Ints


@dataclass(frozen=True, eq=False)
class Sizes(Columns):
    """Histograms of point-to-point message sizes; bucket k+1 holds 2**k <= bytes < 2**(k+1)."""

    rank: Ints
    peer: Ints
    flow: Ints
    bucket: Ints
    messages: Ints


@dataclass(frozen=True, eq=False)
class Counts:
    """Counters and histograms, for the ranks from the first argument up to the second."""

    bounds: Sequence[int]  # the ranks at which parts of a handy size begin, and then their number
    counters: Callable[[int, int], Counters]
    between: Callable[[int, int], tuple[Counters, Sizes]]
    rows: int  # of counters, in all

    @classmethod
    def held(cls, ranks: int, counters: Counters, sizes: Sizes) -> "Counts":
        def between(first: int, stop: int) -> tuple[Counters, Sizes]:
            if (first, stop) == (0, ranks):
                return counters, sizes
            return (
                counters.take((counters.rank >= first) & (counters.rank < stop)),
                sizes.take((sizes.rank >= first) & (sizes.rank < stop)),
            )

        return cls((0, ranks), lambda first, stop: between(first, stop)[0], between, len(counters))


@dataclass(frozen=True, eq=False)
class Groups:
    """Ordered lists of world ranks, end to end; -1 is a process of another job."""

    members: Ints
    offsets: Ints

    def __getitem__(self, group: int) -> Ints:
        return self.members[self.offsets[group] : self.offsets[group + 1]]

    def bounds(self, groups: Ints) -> tuple[Ints, Ints]:
        """Where each group starts and stops in `members`. An UNKNOWN group is empty."""
        stop = self.offsets[groups + 1]
        return np.where(groups == UNKNOWN, stop, self.offsets[groups]), stop

    def count_own(self, start: Ints, stop: Ints) -> Ints:
        """How many of `members[start:stop]` belong to this job."""
        return (self._own_before[stop] - self._own_before[start]).astype(np.int64)

    @cached_property
    def _own_before(self) -> Ints:
        return np.cumsum(np.append(False, self.members >= 0), dtype=np.int32)
