"""Join the sections of many snapshots into the model's tables."""

from collections.abc import Sequence

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model import Record
from peerscope.model.arrays import Ints, count_within, run_starts
from peerscope.model.tables import (
    BUCKETS,
    NOBODY,
    OTHER_JOB,
    UNKNOWN,
    Counters,
    Flow,
    Groups,
    Memberships,
    Sizes,
)
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot

MAX_GROUP_MEMBERS = 2**27


class Joiner:
    """Makes the records of one job, which share their groups."""

    def __init__(self, snapshots: Sequence[Snapshot], ranks: int) -> None:
        self._ranks = ranks
        self._ids, self._groups = _groups(Rows(snapshots, "groups"), ranks)

    def record(self, snapshots: Sequence[Snapshot]) -> Record:
        names = {"": 0}
        rows = Rows(snapshots, "communicators")
        local, inter = self._group(rows["local"]), rows["remote"] != 0
        memberships = Memberships(
            rank=rows.ranks(),
            name=rows.names("name", names),
            local=local,
            peers=np.where(inter, self._group(rows["remote"]), local),
            position=np.where(inter, -1, rows["position"]),
            flags=rows["flags"].astype(np.int32),
        )
        counters = self._counters(Rows(snapshots, "traffic"), rows.counts, names)
        sizes = self._sizes(Rows(snapshots, "sizes"))

        others: dict[int, dict[int, list[bytes]]] = {}
        for snapshot in snapshots:
            for section, data in snapshot.others:
                others.setdefault(section, {}).setdefault(snapshot.rank, []).append(data)
        return Record(self._ranks, list(names), self._groups, memberships, counters, sizes, others)

    def _group(self, ids: Ints) -> Ints:
        return np.where(np.isin(ids, self._ids), np.searchsorted(self._ids, ids), UNKNOWN)

    def _counters(self, rows: Rows, counts: Ints, names: dict[str, int]) -> Counters:
        peer = rows["peer"].copy()
        rows.refuse(
            (peer >= self._ranks) | ((peer < NOBODY) & (peer > OTHER_JOB)), "has an impossible peer"
        )
        rows.refuse(rows["kind"] >= len(Flow), "has an unknown kind of traffic")
        return Counters(
            rank=rows.ranks(),
            peer=peer,
            flow=rows["kind"].astype(np.int8),
            membership=rows.resolve(
                "communicator", "communicator", counts, np.cumsum(counts) - counts
            ),
            cause=rows.names("cause", names),
            bytes=np.where(peer == NOBODY, 0, rows["bytes"]),
            messages=rows["messages"].copy(),
        )

    def _sizes(self, rows: Rows) -> Sizes:
        rows.refuse(
            (rows["peer"] >= self._ranks) | (rows["kind"] > 1) | (rows["bucket"] >= BUCKETS),
            "has an impossible histogram",
        )
        flow, bucket = rows["kind"].astype(np.int8), rows["bucket"].astype(np.int8)
        return Sizes(rows.ranks(), rows["peer"].copy(), flow, bucket, rows["messages"].copy())


def _groups(rows: Rows, ranks: int) -> tuple[Ints, Groups]:
    """The sorted ids, and their groups. Of the many copies of a group, the first is used."""
    first, count, stride = rows.ints("first", "count", "stride")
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
