"""What the collector noted of ranks that have not finished."""

from collections.abc import Iterator

import numpy as np

from peerscope.model import Record
from peerscope.model.arrays import Floats, ramps
from peerscope.model.progress import ANY_SOURCE, CallFlag
from peerscope.model.tables import UNKNOWN
from peerscope.model.timing import Timing, UsageFlag
from peerscope.model.unfinished import (
    NO_PEER,
    NO_TAG,
    Arguments,
    Calls,
    Ends,
    Sightings,
    Unfinished,
)
from peerscope.read.index import Snapshots
from peerscope.read.rows import Rows
from peerscope.wording import duration, rank_list


def last_seen(snapshots: Snapshots, record: Record, timing: Timing | None) -> Unfinished:
    """`record` must be of the job's totals. The snapshots are in the order of their ranks."""
    if not len(snapshots):
        return Unfinished()
    calls, ends, routines = _calls(snapshots, record)
    return Unfinished(
        _sightings(snapshots, record.ranks, timing), calls, ends, routines, record.names
    )


def what_is_lost(unfinished: Unfinished) -> Iterator[str]:
    seen = unfinished.seen
    if seen.ended.any():
        yield (
            f"The job is incomplete: {rank_list(seen.rank[seen.ended])} did not finish. "
            "The counts run up to the moment at which each process ended."
        )
    if not seen.ended.all():
        others = seen.take(~seen.ended)
        sentence = (
            f"The job is incomplete: {rank_list(others.rank)} did not finish, "
            "and traffic after the last snapshot is missing."
        )
        oldest = others.seconds.argmin()
        if others.interval[oldest] > 0:
            sentence += (
                f" Snapshots were taken every {others.interval[oldest]:g} s or sooner, "
                f"the last {duration(others.seconds[oldest])} into the job."
            )
        yield sentence


def _sightings(snapshots: Snapshots, ranks: int, timing: Timing | None) -> Sightings:
    timed, is_stopped = np.full(ranks, np.nan), np.zeros(ranks, np.bool_)
    if timing is not None:
        is_stopped[timing.usage.rank] = timing.usage.flags & UsageFlag.STOPPED.value != 0
        timed[timing.usage.rank] = timing.seconds_by_rank(timing.spent.thread == 0)
    taken, rank = snapshots.header("taken"), snapshots.rank
    in_mpi = _numbers(snapshots, "in_mpi") / 1e9
    return Sightings(
        rank,
        (taken - snapshots.header("started")) / 1e9,
        taken / 1e9,
        snapshots.has_fact("ended", "1"),
        _numbers(snapshots, "interval") / 1e9,
        np.where(in_mpi > 0, in_mpi, timed[rank]),
        is_stopped[rank],
        np.nan_to_num(_numbers(snapshots, "process")).clip(0, 2**31 - 1).astype(np.int32),
    )


def _numbers(snapshots: Snapshots, key: str) -> Floats:
    """NaN where there is none."""
    texts, which = snapshots.fact(key)
    numbers = (int(one) if one.isdecimal() and len(one) < 20 else np.nan for one in (*texts, ""))
    found: Floats = np.fromiter(numbers, float)[which]
    return found


def _calls(snapshots: Snapshots, record: Record) -> tuple[Calls, Ends, list[str]]:
    rows = Rows(snapshots, "last_calls")
    snapshots.index.forget("last_calls")
    own, (routine, routines) = _arguments(rows, record), rows.texts("routine")
    rank, seconds, threads = rows.ranks(), rows["age"] / 1e9, rows.counts
    # The profiler's rows are in another order, which is no matter while there is only one.
    is_profilers = snapshots.has_fact("in_mpi")
    is_profilers[rows.each(np.arange(len(threads)))[~own.has(CallFlag.INSIDE)]] = True

    rows = Rows(snapshots, "pending")
    snapshots.index.forget("pending")
    call = rows["call"] + rows.each(np.cumsum(threads) - threads).astype(np.int64)
    kept = np.flatnonzero(
        rows["call"] < rows.each(np.where(is_profilers & (threads > 1), 0, threads))
    )
    kept = kept[own.has(CallFlag.INSIDE)[call[kept]]]
    kept = kept[np.argsort(call[kept], kind="stable")]
    listed, pending_count = (
        np.bincount(call[kept], minlength=len(own)),
        np.zeros(len(own), np.int64),
    )
    pending_count[call[kept]] = rows["count"][kept]
    of_end = ramps(np.arange(len(own), dtype=np.int32), np.maximum(listed, 1))
    ends, is_request = own.take(of_end), (listed > 0)[of_end]
    for column, of_requests in zip(ends.columns(), _arguments(rows, record).columns(), strict=True):
        column[is_request] = of_requests[kept]
    calls = Calls(
        **vars(own),
        rank=rank,
        routine=routine,
        seconds=seconds,
        listed=listed.astype(np.int32),
        pending_count=pending_count,
    )
    return calls, Ends(**vars(ends), call=of_end), routines


def _arguments(rows: Rows, record: Record) -> Arguments:
    memberships, peer, position = record.memberships, rows["peer"], rows["communicator"]
    counts = np.bincount(memberships.rank, minlength=record.ranks).astype(np.int32)
    rank, firsts = rows.ranks(), np.cumsum(counts, dtype=np.int32) - counts
    rows.refuse((position >= counts[rank]) | (peer >= record.ranks), "has an impossible call")
    flags = (rows["flags"] & sum(CallFlag)).astype(np.int16)
    is_named = (position >= 0) & (flags & CallFlag.HAS_COMMUNICATOR.value != 0)
    membership = np.where(is_named, firsts[rank] + position, -1)
    name, group = (
        np.append(one, UNKNOWN).astype(np.int32)[membership]
        for one in (memberships.name, memberships.local)
    )
    known = np.where((peer >= 0) | (peer == ANY_SOURCE), peer, NO_PEER)
    tag = np.where(flags & CallFlag.HAS_TAG.value, rows["tag"], np.int32(NO_TAG))
    return Arguments(flags, known, tag, name, group)
