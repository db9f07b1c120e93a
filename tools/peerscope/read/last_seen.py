"""What the collector noted of ranks that have not finished."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from peerscope.model import Record
from peerscope.model.progress import ANY_SOURCE, Call, CallFlag, LastSeen
from peerscope.model.tables import UNKNOWN
from peerscope.model.timing import Timing, UsageFlag
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot
from peerscope.wording import duration, rank_list


def last_seen(
    snapshots: Mapping[int, Snapshot], record: Record, timing: Timing | None
) -> dict[int, LastSeen]:
    """`record` must be of the job's totals, in the order of their ranks."""
    timed: dict[int, float] = {}
    stopped = set()
    if timing is not None and snapshots:
        stopped = set(timing.usage.rank[timing.usage.flags & UsageFlag.STOPPED != 0].tolist())
        seconds = timing.seconds_by_rank(timing.spent.thread == 0)
        timed = dict(zip(timing.usage.rank.tolist(), seconds.tolist(), strict=True))
    return {
        rank: LastSeen(
            seconds=(snapshot.taken - snapshot.started) / 1e9,
            taken=snapshot.taken / 1e9,
            ended=snapshot.ended,
            interval=_seconds(snapshot, "interval"),
            mpi_seconds=_seconds(snapshot, "in_mpi") or timed.get(rank),
            calls=_calls(snapshot, record),
            is_stopped=rank in stopped,
            process=_number(snapshot, "process"),
        )
        for rank, snapshot in sorted(snapshots.items())
    }


def died_finalizing(snapshot: Snapshot) -> bool:
    if not (snapshot.ended and snapshot.has("usage")):
        return False
    return bool((Rows([snapshot], "usage")["flags"] & UsageFlag.FINALIZING).any())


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


def _number(snapshot: Snapshot, key: str) -> int | None:
    text = snapshot.fact(key) or ""
    return int(text) if text.isdecimal() and len(text) < 20 else None


def _seconds(snapshot: Snapshot, key: str) -> float | None:
    return None if (nanoseconds := _number(snapshot, key)) is None else nanoseconds / 1e9


def _calls(snapshot: Snapshot, record: Record) -> list[Call]:
    if not snapshot.has("last_calls"):
        return []
    rows = Rows([snapshot], "last_calls")
    calls = [
        replace(
            call,
            routine=name.partition(b"\0")[0].decode(errors="backslashreplace"),
            seconds=age / 1e9,
        )
        for call, (name, age) in zip(
            _arguments(snapshot, rows, record), rows.tuples("routine", "age"), strict=True
        )
    ]
    if not snapshot.has("pending"):
        return calls
    rows = Rows([snapshot], "pending")
    requests: dict[tuple[int, int], list[Call]] = {}
    for request, key in zip(
        _arguments(snapshot, rows, record), rows.tuples("call", "count"), strict=True
    ):
        requests.setdefault(key, []).append(request)
    for (position, count), pending in requests.items():
        # The profiler's rows are in another order, which is no matter while there is only one.
        is_profilers = "in_mpi" in snapshot.facts or any(not call.inside for call in calls)
        if (
            position < len(calls)
            and not (is_profilers and len(calls) > 1)
            and calls[position].inside
        ):
            calls[position] = replace(calls[position], pending=pending, pending_count=count)
    return calls


def _arguments(snapshot: Snapshot, rows: Rows, record: Record) -> Iterator[Call]:
    """What calls and requests have in common."""
    # The searched values have the table's own type, or NumPy would convert the whole table.
    bounds = np.array([snapshot.rank, snapshot.rank + 1], record.memberships.rank.dtype)
    first, stop = np.searchsorted(record.memberships.rank, bounds)
    impossible = (rows["communicator"] >= stop - first) | (rows["peer"] >= record.ranks)
    rows.refuse(impossible, "has an impossible call")
    for bits, position, peer, tag in rows.tuples("flags", "communicator", "peer", "tag"):
        flags = CallFlag(bits & sum(CallFlag))
        communicator = group = None
        if position >= 0 and CallFlag.HAS_COMMUNICATOR in flags:
            communicator = record.names[record.memberships.name[first + position]]
            group = int(record.memberships.local[first + position])
        known = peer if peer >= 0 or peer == ANY_SOURCE else None
        yield Call(
            routine="",
            flags=flags,
            seconds=0.0,
            peer=known if CallFlag.HAS_PEER in flags else None,
            tag=tag if CallFlag.HAS_TAG in flags else None,
            communicator=communicator,
            group=None if group == UNKNOWN else group,
            earlier_peer=known if CallFlag.WAITS in flags else None,
        )
