"""Sums by cause, communicator and message size."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from peerscope.model import Amount, Entry, Job, Kind, Record
from peerscope.model.amounts import LIBRARY_COMMUNICATORS, SENT_KINDS, by_kind
from peerscope.model.arrays import Ints, compact
from peerscope.model.memo import remembered
from peerscope.model.tables import FREED, USER_AND_INTERNAL, Flow
from peerscope.spec.routines import routine_named

_HISTOGRAMS = {
    Flow.USER: "user",
    Flow.INTERNAL: "internal",
    USER_AND_INTERNAL: "user and internal",
}


@dataclass(frozen=True)
class Cause:
    """The internal traffic of one routine."""

    name: str
    sent: Amount
    asked_bytes: int | None  # None unless the routine is a collective


@dataclass(frozen=True)
class Communicator:
    """All the communicators of one name."""

    name: str
    ranks: int  # that belong to one of them
    freed: bool
    traffic: dict[Kind, Amount]  # empty if the format does not tell
    collective_calls: int
    collective_bytes: int


def traffic(job: Job, phase: str | None = None) -> dict[Kind, Amount]:
    """The total of each kind that was measured."""
    return by_kind(job.record(phase).ledger, job.kinds)


def sent_bytes(amounts: dict[Kind, Amount]) -> int:
    """The bytes that really travelled."""
    return sum(amount.bytes for kind, amount in amounts.items() if kind in SENT_KINDS)


def other_jobs(job: Job) -> dict[Kind, Amount]:
    """The traffic with processes of other jobs, for the kinds that have any."""
    sums: dict[Kind, Amount] = defaultdict(Amount)
    for entry in job.totals.ledger:
        sums[entry.kind] += entry.other_jobs
    return {kind: sums[kind] for kind in job.kinds if sums[kind]}


def causes(job: Job) -> list[Cause]:
    """Internal traffic by the call that caused it, largest first."""
    sent: dict[str, Amount] = defaultdict(Amount)
    asked: dict[str, int] = defaultdict(int)
    for entry in job.totals.ledger:
        if entry.kind == "internal" and entry.amount:
            sent[entry.cause] += entry.amount
        elif entry.kind == "collective":
            combines = _combines(entry.cause)
            asked[entry.cause] += entry.buffer_bytes if combines else entry.amount.bytes
    found = [Cause(name, amount, asked.get(name)) for name, amount in sent.items()]
    return sorted(found, key=lambda cause: (-cause.sent.bytes, -cause.sent.messages, cause.name))


def _combines(name: str) -> bool:
    """Such a collective combines data on its way, so a buffer need not travel to each peer."""
    routine = routine_named(name)
    return routine.pattern in ("all_to_all", "scan") and routine.volume == "sent"


@remembered(2)
def communicators(job: Job) -> list[Communicator]:
    """The application's communicators, busiest first, then the library's own if they were used."""
    memberships = job.totals.memberships
    names, of_membership = job.totals.communicators
    places = compact(of_membership.astype(np.int64) * job.ranks + memberships.rank)[0]
    members = np.bincount(places // job.ranks)
    alive = np.bincount(of_membership[memberships.flags & FREED == 0], minlength=len(names))
    entries: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in job.totals.ledger:
        entries[entry.communicator].append(entry)

    found = []
    for index, name in enumerate(names):
        collectives = [entry for entry in entries[name] if entry.kind == "collective"]
        one = Communicator(
            name,
            int(members[index]),
            not alive[index],
            by_kind(entries[name], job.kinds) if job.splits_communicators else {},
            sum(entry.operations for entry in collectives),
            sum(entry.amount.bytes + entry.unsplit_bytes for entry in collectives),
        )
        if name != LIBRARY_COMMUNICATORS or any(one.traffic.values()):
            found.append(one)
    return sorted(
        found,
        key=lambda one: (
            one.name == LIBRARY_COMMUNICATORS,
            -sent_bytes(one.traffic),
            -one.collective_bytes,
            -one.collective_calls,
            one.name,
        ),
    )


def histograms(record: Record) -> dict[str, Ints]:
    """Messages in each size bucket, for each kind of point-to-point traffic that has any."""
    counts = record.sums.histograms
    return {name: counts[flow] for flow, name in _HISTOGRAMS.items() if counts[flow].any()}


def bucket_range(bucket: int) -> tuple[int, int]:
    """The least and most bytes of a message in this bucket."""
    return (1 << bucket) >> 1, (1 << bucket) - 1
