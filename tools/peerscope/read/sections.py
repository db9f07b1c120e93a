"""Join the sections of many snapshots into the model's tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.errors import PeerscopeError
from peerscope.model import Record
from peerscope.model.arrays import Ints, Mask, count_within, run_starts
from peerscope.model.tables import (
    BUCKETS,
    NOBODY,
    OTHER_JOB,
    UNKNOWN,
    Flow,
    Groups,
    Seats,
    Sizes,
    Tallies,
)
from peerscope.read.snapshots import COMMUNICATORS, GROUPS, NAMES, SIZES, TALLIES, Snapshot, strings

MAX_GROUP_MEMBERS = 2**27


def _layout(**fields: str) -> np.dtype[np.void]:
    return np.dtype([(name, f"<{code}") for name, code in fields.items()])


_LAYOUTS = {
    GROUPS: _layout(id="i8", first="i4", count="i4", stride="i4", zero="i4"),
    COMMUNICATORS: _layout(
        local="i8", remote="i8", name="u4", flags="i4", merged="u4", position="i4"
    ),
    TALLIES: _layout(messages="i8", bytes="i8", peer="i4", seat="u4", cause="u4", flow="u4"),
    SIZES: _layout(messages="i8", peer="i4", flow="u2", bucket="u2"),
}


class _Rows:
    """One section of many snapshots, end to end. It takes the bytes out of the snapshots."""

    def __init__(self, snapshots: Sequence[Snapshot], section: int) -> None:
        layout = _LAYOUTS[section]
        parts = [snapshot.sections.pop(section, b"") for snapshot in snapshots]
        self.counts = np.array([len(part) for part in parts], np.int64) // layout.itemsize
        self.rows = np.frombuffer(b"".join(parts), layout)
        self._snapshots = snapshots

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.rows[column]

    def each(self, of_snapshot: Ints | Sequence[int]) -> Ints:
        """A value of each snapshot, repeated for its rows."""
        return np.repeat(np.asarray(of_snapshot, np.int32), self.counts)

    def ranks(self) -> Ints:
        return self.each([snapshot.rank for snapshot in self._snapshots])

    def resolve(self, column: str, counts: Ints) -> Ints:
        """Turn positions in each snapshot's own table into positions in the joined one."""
        self.refuse(self[column] >= self.each(counts), f"refers to a {column} that it lacks")
        return self[column].astype(np.int32) + self.each(np.cumsum(counts) - counts)

    def refuse(self, bad: Mask, fault: str) -> None:
        if bad.any():
            snapshot = self._snapshots[self.each(range(len(self.counts)))[bad.argmax()]]
            raise PeerscopeError(f"{snapshot.path}: the snapshot of rank {snapshot.rank} {fault}")


class Joiner:
    """Makes the records of one job, which share their groups."""

    def __init__(self, snapshots: Sequence[Snapshot], ranks: int) -> None:
        self._ranks = ranks
        self._ids, self._groups = _groups(_Rows(snapshots, GROUPS), ranks)

    def record(self, snapshots: Sequence[Snapshot]) -> Record:
        names, name_of, name_counts = _names(snapshots)

        rows = _Rows(snapshots, COMMUNICATORS)
        local, inter = self._group(rows["local"]), rows["remote"] != 0
        seats = Seats(
            rank=rows.ranks(),
            name=name_of[rows.resolve("name", name_counts)],
            local=local,
            peers=np.where(inter, self._group(rows["remote"]), local),
            position=np.where(inter, -1, rows["position"]),
            flags=rows["flags"],
        )
        tallies = self._tallies(_Rows(snapshots, TALLIES), rows.counts, name_of, name_counts)
        sizes = self._sizes(_Rows(snapshots, SIZES))

        others: dict[int, dict[int, list[bytes]]] = {}
        for snapshot in snapshots:
            for section, data in snapshot.others:
                others.setdefault(section, {}).setdefault(snapshot.rank, []).append(data)
        return Record(self._ranks, names, self._groups, seats, tallies, sizes, others)

    def _group(self, ids: Ints) -> Ints:
        return np.where(np.isin(ids, self._ids), np.searchsorted(self._ids, ids), UNKNOWN)

    def _tallies(self, rows: _Rows, seat_counts: Ints, name_of: Ints, name_counts: Ints) -> Tallies:
        peer = rows["peer"].copy()
        rows.refuse(
            (peer >= self._ranks) | ((peer < NOBODY) & (peer > OTHER_JOB)), "has an impossible peer"
        )
        rows.refuse(rows["flow"] >= len(Flow), "has an unknown kind of traffic")
        return Tallies(
            rank=rows.ranks(),
            peer=peer,
            flow=rows["flow"].astype(np.int8),
            seat=rows.resolve("seat", seat_counts),
            cause=name_of[rows.resolve("cause", name_counts)],
            bytes=np.where(peer == NOBODY, 0, rows["bytes"]),
            messages=rows["messages"].copy(),
        )

    def _sizes(self, rows: _Rows) -> Sizes:
        rows.refuse(
            (rows["peer"] >= self._ranks) | (rows["flow"] > 1) | (rows["bucket"] >= BUCKETS),
            "has an impossible histogram",
        )
        flow, bucket = rows["flow"].astype(np.int8), rows["bucket"].astype(np.int8)
        return Sizes(rows.ranks(), rows["peer"].copy(), flow, bucket, rows["messages"].copy())


def _names(snapshots: Sequence[Snapshot]) -> tuple[list[str], Ints, Ints]:
    """The distinct names; which one each snapshot's names are, end to end; how many each has."""
    index = {"": 0}
    known: dict[bytes, list[int]] = {}
    joined: list[int] = []
    counts = []
    for snapshot in snapshots:
        section = snapshot.sections.pop(NAMES, b"")
        if section not in known:
            known[section] = [index.setdefault(name, len(index)) for name in strings(section)]
        joined += known[section]
        counts.append(len(known[section]))
    return list(index), np.array(joined, np.int32), np.array(counts, np.int64)


def _groups(rows: _Rows, ranks: int) -> tuple[Ints, Groups]:
    """The sorted ids, and their groups. Of the many copies of a group, the first is used."""
    first, count, stride = (
        rows[column].astype(np.int64) for column in ("first", "count", "stride")
    )
    last = first + (count - 1) * stride
    inside = (np.minimum(first, last) >= 0) & (np.maximum(first, last) < ranks)
    rows.refuse(
        (count < 1) | ~(inside | ((first == -1) & (stride == 0))), "has an impossible group"
    )

    starts = run_starts(rows["id"], rows.each(range(len(rows.counts))))
    ids, copy = np.unique(rows["id"][starts], return_index=True)
    run_counts = np.diff(starts, append=len(first))[copy]
    runs = np.repeat(starts[copy], run_counts) + count_within(run_counts)
    first, count, stride = first[runs], count[runs], stride[runs]
    if count.sum() > MAX_GROUP_MEMBERS:
        raise PeerscopeError(
            f"the job's groups have {count.sum():,} members in all; "
            f"the limit is {MAX_GROUP_MEMBERS:,}"
        )
    members = np.repeat(first, count) + np.repeat(stride, count) * count_within(count)
    ends = np.cumsum(count)[np.cumsum(run_counts) - 1]
    return ids, Groups(members.astype(np.int32), np.append(0, ends))
