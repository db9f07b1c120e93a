"""All that a report needs of a record's counts, gathered in one pass over its parts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from peerscope import parallel
from peerscope.errors import PeerscopeError
from peerscope.model.amounts import FLOWS, KIND_OF_FLOW, OWN_KINDS, Amount, Entry
from peerscope.model.arrays import (
    MAX_COUNT,
    Ints,
    Mask,
    among,
    compact,
    distinct,
    exact_sum,
    rows_of,
    run_starts,
    sum_by,
)
from peerscope.model.communicators import fan_out
from peerscope.model.loads import Found, Sent
from peerscope.model.tables import (
    BUCKETS,
    COLLECTIVE_FLOWS,
    EVERY_PEER,
    INCOMING_FLOWS,
    NOBODY,
    OTHER_JOB,
    SPELLED_OUT,
    USER_AND_INTERNAL,
    Counters,
    Flow,
    Sizes,
)
from peerscope.model.traffic import Pairs

if TYPE_CHECKING:
    from peerscope.model.record import Record

# Calls under these bytes are counted for each rank. Powers of two, as the histogram's buckets are.
SMALL_LIMITS = (256, 2048)
_OWN_FLOWS = [flow for kind in OWN_KINDS for flow in FLOWS[kind]]


@dataclass(frozen=True, eq=False)
class Sums:
    ledger: Sequence[Entry]  # in Python integers: they can pass 64 bits
    histograms: Ints  # by `Sizes.flow` and bucket
    operations: Counters  # those whose peer is no process
    incoming: Counters  # those of a single peer whose data runs to the rank, by peer
    flows_by_peer: frozenset[int]  # those that have counters of single peers
    is_used: Mask  # for each membership
    most_to_a_peer: Ints  # for each cause: the largest collective counter of a single peer
    small_sends: Ints  # by limit and rank
    small_accesses: Ints  # one-sided, likewise
    sent: Sent | None  # None if that needs another pass


class _Part(NamedTuple):
    stored: list[int]  # the sums of the columns of counts
    lines: list[tuple[int, int, Sequence[int]]]  # an entry's key, a first column, and its terms
    histograms: Ints
    operations: Counters
    incoming: Counters
    flows_by_peer: list[int]
    most_to_a_peer: Ints
    sent: Found | None


def single_pairs(counters: Counters, rows: Mask, turned: Sequence[int] = ()) -> Pairs:
    """Of these rows, those of single peers. The `turned` flows run to their rank. Not merged."""
    at = np.flatnonzero(rows & (counters.peer >= 0))
    rank, peer = counters.rank[at], counters.peer[at]
    if turned and (turn := among(counters.flow[at], turned)).any():
        rank, peer = np.where(turn, peer, rank), np.where(turn, rank, peer)
    return Pairs(rank, peer, counters.bytes[at], counters.messages[at]).filled()


def sums_of(record: "Record") -> Sums:
    adder = _Adder(record)
    ranges = list(pairwise(record.counts.bounds))
    lines: defaultdict[int, list[int]] = defaultdict(lambda: [0] * 7)
    parts = []
    for part in parallel.in_order(adder.part, ranges, "adding up"):
        for key, column, terms in part.lines:
            for at, term in enumerate(terms, column):
                lines[key][at] += term
        if adder.sent and part.sent:
            adder.sent.add(part.sent)
        parts.append(part._replace(lines=[], sent=None))
    _refuse_overflow([sum(of) for of in zip(*(part.stored for part in parts), strict=True)])
    incoming = Counters.join([part.incoming for part in parts])
    # What a rank fetches belongs to the part of the rank that it comes from.
    is_whole = len(parts) == 1 or not (incoming.flow == Flow.RMA_FETCHED).any()
    return Sums(
        [adder.entry(key, terms) for key, terms in sorted(lines.items())],
        np.sum([part.histograms for part in parts], axis=0),
        Counters.join([part.operations for part in parts]),
        incoming.take(np.argsort(incoming.peer, kind="stable")),
        frozenset(flow for part in parts for flow in part.flows_by_peer),
        adder.is_used[:-1],
        np.max([part.most_to_a_peer for part in parts], axis=0),
        adder.small_sends,
        adder.small_accesses,
        adder.sent if is_whole else None,
    )


def _refuse_overflow(sums: Sequence[int]) -> None:
    """With this, no sum of stored counts can wrap round."""
    if max(sums) > MAX_COUNT:
        raise PeerscopeError(f"the counts add up to more than the limit, {MAX_COUNT:,}")


class _Adder:
    """Parts are added at the same time, and each writes only the entries of its own ranks."""

    def __init__(self, record: "Record") -> None:
        self._record = record
        self._names, of_membership = record.communicators
        self._communicator = np.append(of_membership, len(self._names)).astype(np.int32)
        self._causes = max(len(record.names), 1)
        self.is_used = np.zeros(len(self._communicator), np.bool_)
        self.sent = None if record.node_of_rank is None else Sent(record.node_of_rank)
        shape = (2, len(SMALL_LIMITS), record.ranks)
        self.small_sends, self.small_accesses = np.zeros(shape, np.int64)

    def entry(self, key: int, terms: Sequence[int]) -> Entry:
        rest, cause = divmod(key, self._causes)
        where, flow = divmod(rest, len(Flow))
        return Entry(
            self._names[where] if where < len(self._names) else None,
            KIND_OF_FLOW[flow],
            self._record.names[cause],
            Amount(*terms[0:2]),
            Amount(*terms[2:4]),
            *terms[4:],
        )

    def part(self, ends: tuple[int, int]) -> _Part:
        counters, sizes = self._record.counts.between(*ends)
        columns = (counters.bytes, counters.messages, sizes.messages)
        stored = [exact_sum(one) if one.min(initial=0) >= 0 else 2**64 for one in columns]
        _refuse_overflow(stored)
        self._count_small(counters, sizes, *ends)
        is_single = counters.peer >= 0
        # Neighbouring rows often differ in their peer alone.
        starts = run_starts(
            counters.membership, counters.cause, counters.flow, counters.peer.clip(OTHER_JOB, 0)
        )
        runs = counters.take(starts)
        most = self._most_to_a_peer(runs, np.maximum.reduceat(counters.bytes, starts))
        size, count = (np.add.reduceat(one, starts) for one in columns[:2])
        runs = replace(runs, bytes=size, messages=count)
        self.is_used[runs.membership] = True
        operations = counters.take(~is_single & (counters.peer >= NOBODY))
        cells = sizes.flow.astype(np.int16) * BUCKETS + sizes.bucket
        return _Part(
            stored,
            [*self._lines(runs, runs.peer >= 0), *self._uniform_lines(operations)],
            sum_by(cells, sizes.messages, (USER_AND_INTERNAL + 1) * BUCKETS).reshape(-1, BUCKETS),
            operations,
            counters.take(is_single & among(counters.flow, INCOMING_FLOWS)),
            compact(runs.flow[runs.peer >= 0])[0].tolist(),
            most,
            self.sent.part(*_sent_pairs(counters)) if self.sent else None,
        )

    def _keys(self, counters: Counters) -> Ints:
        where = self._communicator[counters.membership].astype(np.int64)
        keys: Ints = (where * len(Flow) + counters.flow) * self._causes + counters.cause
        return keys

    def _lines(self, counters: Counters, single: Mask) -> Iterator[tuple[int, int, Sequence[int]]]:
        # Each key has three cells: for the job's own ranks, for other jobs, and for the rest.
        keys, cell = compact(
            3 * self._keys(counters) + ~single + (~single & (counters.peer > OTHER_JOB))
        )
        sums = (sum_by(cell, one, len(keys)) for one in (counters.bytes, counters.messages))
        for key, *terms in rows_of(keys, *sums):
            yield key // 3, 2 * (key % 3), terms if key % 3 < 2 else ()

    def _uniform_lines(self, uniform: Counters) -> Iterator[tuple[int, int, Sequence[int]]]:
        memberships = self._record.memberships
        own, others = fan_out(uniform, memberships, self._record.groups)
        spelled_out = memberships.flags[uniform.membership] & SPELLED_OUT != 0
        had_peers = (own + others > 0) | (spelled_out & (uniform.peer == EVERY_PEER))
        alike, row = distinct(
            self._keys(uniform), own, others, had_peers + 2 * (uniform.peer == NOBODY)
        )
        sums = (sum_by(row, one, len(alike)) for one in (uniform.bytes, uniform.messages))
        for (key, here, there, bits), (size, count) in zip(alike, rows_of(*sums), strict=True):
            terms = [size * here, count * here, size * there, count * there, count]
            yield key, 0, [*terms, size * (bits & 1), size * (bits >> 1)]

    def _most_to_a_peer(self, counters: Counters, sizes: Ints) -> Ints:
        rows = np.flatnonzero((counters.peer >= 0) & among(counters.flow, COLLECTIVE_FLOWS))
        cause, size, most = counters.cause[rows], sizes[rows], np.full(self._causes, -1)
        for one in np.flatnonzero(np.bincount(cause)):
            most[one] = size[cause == one].max()
        return most

    def _count_small(self, counters: Counters, sizes: Sizes, first: int, stop: int) -> None:
        # A fetch also counts as an empty message to its target.
        is_put = (counters.flow == Flow.RMA_SENT.value) & (counters.bytes > 0)
        accesses = counters.take(is_put | (counters.flow == Flow.RMA_FETCHED.value))
        is_user = sizes.flow != Flow.INTERNAL.value
        for at, limit in enumerate(SMALL_LIMITS):
            sends = is_user & (sizes.bucket < limit.bit_length())
            is_small = accesses.bytes // limit < accesses.messages
            for counts, rank, messages in (
                (self.small_sends, sizes.rank, sizes.messages * sends),
                (self.small_accesses, accesses.rank, accesses.messages * is_small),
            ):
                if messages.any():
                    counts[at, first:stop] = sum_by(rank - first, messages, stop - first)


def _sent_pairs(counters: Counters) -> tuple[Pairs, Pairs]:
    own = single_pairs(counters, among(counters.flow, _OWN_FLOWS), INCOMING_FLOWS)
    return own, single_pairs(counters, counters.flow == Flow.INTERNAL.value)
