"""What the collector noted of ranks that have not finished."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import TypeVar

import numpy as np

from peerscope.model import Record
from peerscope.model.arrays import Floats
from peerscope.model.progress import ANY_SOURCE, Call, CallFlag, LastSeen
from peerscope.model.tables import UNKNOWN
from peerscope.model.timing import Timing, UsageFlag
from peerscope.read.index import Snapshots
from peerscope.read.rows import Rows
from peerscope.wording import duration, rank_list

T = TypeVar("T")
_AT_ONCE = 50_000


def last_seen(snapshots: Snapshots, record: Record, timing: Timing | None) -> dict[int, LastSeen]:
    """`record` must be of the job's totals. The snapshots are in the order of their ranks."""
    if not len(snapshots):
        return {}
    timed, is_stopped = np.full(record.ranks, np.nan), np.zeros(record.ranks, np.bool_)
    if timing is not None:
        is_stopped[timing.usage.rank] = timing.usage.flags & UsageFlag.STOPPED.value != 0
        timed[timing.usage.rank] = timing.seconds_by_rank(timing.spent.thread == 0)
    found: dict[int, LastSeen] = {}
    for start in range(0, len(snapshots), _AT_ONCE):
        some = snapshots.take(slice(start, start + _AT_ONCE))
        taken, rank = some.header("taken"), some.rank
        in_mpi = _seconds(some, "in_mpi")
        columns = (
            ((taken - some.header("started")) / 1e9).tolist(),
            (taken / 1e9).tolist(),
            some.has_fact("ended", "1").tolist(),
            _seconds(some, "interval"),
            [
                a or (None if math.isnan(b) else b)
                for a, b in zip(in_mpi, timed[rank].tolist(), strict=True)
            ],
            _calls(some, record),
            is_stopped[rank].tolist(),
            _numbers(some, "process"),
        )
        found |= dict(zip(rank.tolist(), map(LastSeen, *columns), strict=True))
    return found


def what_is_lost(unfinished: Mapping[int, LastSeen]) -> Iterator[str]:
    if ended := [rank for rank, seen in unfinished.items() if seen.ended]:
        yield (
            f"The job is incomplete: {rank_list(ended)} did not finish. "
            "The counts run up to the moment at which each process ended."
        )
    if others := {rank: seen for rank, seen in unfinished.items() if not seen.ended}:
        sentence = (
            f"The job is incomplete: {rank_list(others)} did not finish, "
            "and traffic after the last snapshot is missing."
        )
        oldest = min(others.values(), key=lambda seen: seen.seconds)
        if oldest.interval:
            sentence += (
                f" Snapshots were taken every {oldest.interval:g} s or sooner, "
                f"the last {duration(oldest.seconds)} into the job."
            )
        yield sentence


def _numbers(snapshots: Snapshots, key: str) -> list[int | None]:
    texts, which = snapshots.fact(key)
    numbers = [int(one) if one.isdecimal() and len(one) < 20 else None for one in (*texts, "")]
    return [numbers[one] for one in which.tolist()]


def _seconds(snapshots: Snapshots, key: str) -> list[float | None]:
    return [None if one is None else one / 1e9 for one in _numbers(snapshots, key)]


def _by_snapshot(rows: Rows, items: Iterator[T]) -> Iterator[list[T]]:
    return (list(islice(items, count)) for count in rows.counts.tolist())


def _calls(snapshots: Snapshots, record: Record) -> Iterator[Sequence[Call]]:
    """Of each snapshot."""
    rows, pending = Rows(snapshots, "last_calls"), Rows(snapshots, "pending")
    names, which = np.unique(rows["routine"], return_inverse=True)
    routines = [one.partition(b"\0")[0].decode(errors="backslashreplace") for one in names]
    made = _as_calls(rows, record, [routines[one] for one in which.tolist()], rows["age"] / 1e9)
    count = len(pending["call"])
    asked = zip(
        _as_calls(pending, record, [""] * count, np.zeros(count)),
        pending.tuples("call", "count"),
        strict=True,
    )
    for calls, of_calls, has_time in zip(
        _by_snapshot(rows, made),
        _by_snapshot(pending, asked),
        snapshots.has_fact("in_mpi").tolist(),
        strict=True,
    ):
        requests: dict[tuple[int, int], list[Call]] = {}
        for request, key in of_calls:
            requests.setdefault(key, []).append(request)
        for (position, count), some in requests.items():
            # The profiler's rows are in another order, which is no matter while there is only one.
            is_profilers = has_time or any(not call.inside for call in calls)
            if (
                position < len(calls)
                and not (is_profilers and len(calls) > 1)
                and calls[position].inside
            ):
                calls[position] = replace(calls[position], pending=some, pending_count=count)
        yield calls


@cache
def _flags(bits: int) -> tuple[CallFlag, bool, bool, bool, bool]:
    flags = CallFlag(bits)
    wanted = (CallFlag.HAS_PEER, CallFlag.HAS_TAG, CallFlag.HAS_COMMUNICATOR, CallFlag.WAITS)
    has_peer, has_tag, has_communicator, waits = (one in flags for one in wanted)
    return flags, has_peer, has_tag, has_communicator, waits


def _as_calls(rows: Rows, record: Record, routines: Sequence[str], ages: Floats) -> Iterator[Call]:
    """Calls and requests have their arguments in common."""
    memberships, rank = record.memberships, rows.ranks()
    first, stop = (np.searchsorted(memberships.rank, one) for one in (rank, rank + 1))
    position = rows["communicator"]
    rows.refuse(
        (position >= stop - first) | (rows["peer"] >= record.ranks), "has an impossible call"
    )
    name, group = np.full((2, len(rank)), UNKNOWN)
    membership = (first + position)[position >= 0]
    name[position >= 0], group[position >= 0] = (
        memberships.name[membership],
        memberships.local[membership],
    )
    columns = rows.tuples(rows["flags"] & sum(CallFlag), "peer", "tag", name, group)
    for routine, age, (bits, peer, tag, named, local) in zip(
        routines, ages.tolist(), columns, strict=True
    ):
        flags, has_peer, has_tag, has_communicator, waits = _flags(bits)
        known = peer if peer >= 0 or peer == ANY_SOURCE else None
        yield Call(
            routine,
            flags,
            age,
            peer=known if has_peer else None,
            tag=tag if has_tag else None,
            communicator=record.names[named] if has_communicator and named != UNKNOWN else None,
            group=local if has_communicator and local != UNKNOWN else None,
            earlier_peer=known if waits else None,
        )
