"""A job as the .prof files of Open MPI's built-in monitoring."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from peerscope.compat.prof_format import ESCAPES, FLOW_OF_LETTER, PATTERNS
from peerscope.model import Job, Pairs, Record
from peerscope.model.arrays import Ints, sum_by
from peerscope.model.communicators import fan_out
from peerscope.model.tables import BUCKETS, COLLECTIVE_FLOWS, LIBRARY, NOBODY, UNKNOWN, Flow

_ESCAPING = str.maketrans(ESCAPES)


class ProfFiles:
    """The text of each rank's file. Counts stay at the rank that recorded them."""

    def __init__(self, job: Job, phase: str | None = None) -> None:
        self._kinds = job.kinds
        self._record = record = job.record(phase)
        self._pairs: dict[str, Pairs] = {}
        for letter, flow in FLOW_OF_LETTER.items():
            flows = COLLECTIVE_FLOWS if flow in COLLECTIVE_FLOWS else (flow,)
            self._pairs[letter] = record.as_recorded(flows).expanded()
        self._sizes = record.sizes.take(np.argsort(record.sizes.rank, kind="stable"))
        self._memberships = np.argsort(record.memberships.rank, kind="stable")
        self._membership_ranks = record.memberships.rank[self._memberships]
        self._bytes, self._calls = _collective_totals(record)
        self._procs = cache(lambda group: ",".join(str(r) for r in record.groups[group] if r >= 0))

    def text(self, rank: int) -> str:
        histograms = self._histograms(rank)
        lines = ["# POINT TO POINT"]
        for letter in "EI":
            # The first line for a peer takes its histogram.
            lines += [line + histograms.pop(peer, "") for peer, line in self._lines(letter, rank)]
        if "rma" in self._kinds:
            one_sided = [*self._lines("S", rank), *self._lines("R", rank)]
            lines += ["# OSC", *(line for _, line in sorted(one_sided, key=lambda one: one[0]))]
        if "collective" in self._kinds:
            lines += ["# COLLECTIVES", *(line for _, line in self._lines("C", rank))]
        return "\n".join([*lines, *self._descriptions(rank), ""])

    def _lines(self, letter: str, rank: int) -> Iterator[tuple[int, str]]:
        pairs = self._pairs[letter].take(_rows(self._pairs[letter].source, rank))
        for _, peer, size, count in pairs.rows():
            yield peer, f"{letter}\t{rank}\t{peer}\t{size} bytes\t{count} msgs sent"

    def _histograms(self, rank: int) -> dict[int, str]:
        sizes = self._sizes.take(_rows(self._sizes.rank, rank))
        peers, row = np.unique(sizes.peer, return_inverse=True)
        counts = sum_by(row * BUCKETS + sizes.bucket, sizes.messages, len(peers) * BUCKETS)
        rows = zip(peers.tolist(), counts.reshape(-1, BUCKETS).tolist(), strict=True)
        return {peer: "\t" + ",".join(map(str, buckets)) for peer, buckets in rows}

    def _descriptions(self, rank: int) -> Iterator[str]:
        memberships = self._record.memberships
        for membership in self._memberships[_rows(self._membership_ranks, rank)]:
            if memberships.flags[membership] & LIBRARY:
                continue
            name = self._record.names[memberships.name[membership]].translate(_ESCAPING)
            group = memberships.local[membership]
            yield f"D\t{name}\tprocs: {(group != UNKNOWN and self._procs(group)) or rank}"
            for pattern, size, calls in zip(
                PATTERNS, self._bytes[membership], self._calls[membership], strict=True
            ):
                yield f"{pattern.decode()}\t{rank}\t{size} bytes\t{calls} msgs sent"


def _rows(ranks: Ints, rank: int) -> slice:
    return slice(*np.searchsorted(ranks, np.array([rank, rank + 1], ranks.dtype)))


def _collective_totals(record: Record) -> tuple[Ints, Ints]:
    """Bytes and calls, for each membership and pattern."""
    counters = record.counters
    counters = counters.take(
        np.isin(counters.flow, COLLECTIVE_FLOWS) & (counters.membership != UNKNOWN)
    )
    uniform = (counters.peer < 0) & (counters.peer >= NOBODY)
    own, others = fan_out(counters.take(uniform), record.memberships, record.groups)
    peers = np.ones(len(counters), np.int64)
    peers[uniform] = np.where(counters.peer[uniform] == NOBODY, 1, own + others)
    cell = counters.membership.astype(np.int64) * len(PATTERNS) + counters.flow - Flow.ONE_TO_ALL
    size, calls = (
        sum_by(cell, values, len(record.memberships) * len(PATTERNS)).reshape(-1, len(PATTERNS))
        for values in (counters.bytes * peers, counters.messages * uniform)
    )
    return size, calls
