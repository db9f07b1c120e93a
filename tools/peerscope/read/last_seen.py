"""What the collector noted of ranks that have not finished."""

from collections.abc import Iterator, Mapping

import numpy as np

from peerscope.model import Record
from peerscope.model.progress import ANY_SOURCE, Call, CallFlag, LastSeen
from peerscope.model.tables import UNKNOWN
from peerscope.read.rows import Rows
from peerscope.read.snapshots import Snapshot
from peerscope.wording import duration, rank_list


def last_seen(snapshots: Mapping[int, Snapshot], record: Record) -> dict[int, LastSeen]:
    """`record` must be of the job's totals, in the order of their ranks."""
    return {
        rank: LastSeen(
            seconds=(snapshot.taken - snapshot.started) / 1e9,
            taken=snapshot.taken / 1e9,
            ended=snapshot.ended,
            interval=_seconds(snapshot, "interval"),
            mpi_seconds=_seconds(snapshot, "in_mpi"),
            calls=list(_calls(snapshot, record)),
        )
        for rank, snapshot in sorted(snapshots.items())
    }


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
                f" Snapshots were taken every {oldest.interval:g} s, "
                f"the last {duration(oldest.seconds)} into the job."
            )
        yield sentence


def _seconds(snapshot: Snapshot, key: str) -> float | None:
    text = snapshot.fact(key) or ""
    return int(text) / 1e9 if text.isdecimal() and len(text) < 20 else None


def _calls(snapshot: Snapshot, record: Record) -> Iterator[Call]:
    if not snapshot.has("last_calls"):
        return
    rows = Rows([snapshot], "last_calls")
    # The searched values have the table's own type, or NumPy would convert the whole table.
    bounds = np.array([snapshot.rank, snapshot.rank + 1], record.memberships.rank.dtype)
    first, stop = np.searchsorted(record.memberships.rank, bounds)
    impossible = (rows["communicator"] >= stop - first) | (rows["peer"] >= record.ranks)
    rows.refuse(impossible, "has an impossible call")
    columns = "routine", "age", "flags", "communicator", "peer", "tag"
    for name, age, bits, position, peer, tag in rows.tuples(*columns):
        flags = CallFlag(bits & 0xFF)
        communicator = group = None
        if position >= 0 and CallFlag.HAS_COMMUNICATOR in flags:
            communicator = record.names[record.memberships.name[first + position]]
            group = int(record.memberships.local[first + position])
        known = peer if peer >= 0 or peer == ANY_SOURCE else None
        yield Call(
            routine=name.partition(b"\0")[0].decode(errors="backslashreplace"),
            flags=flags,
            seconds=age / 1e9,
            peer=known if CallFlag.HAS_PEER in flags else None,
            tag=tag if CallFlag.HAS_TAG in flags else None,
            communicator=communicator,
            group=None if group == UNKNOWN else group,
            earlier_peer=known if CallFlag.WAITS in flags else None,
        )
