"""Join the sections of many snapshots into the model's tables."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from peerscope import parallel
from peerscope.errors import PeerscopeError
from peerscope.model import Record
from peerscope.model.arrays import Ints, count_within, run_starts
from peerscope.model.record import Sections
from peerscope.model.tables import (
    BUCKETS,
    NOBODY,
    OTHER_JOB,
    UNKNOWN,
    Counters,
    Counts,
    Flow,
    Groups,
    Memberships,
    Sizes,
)
from peerscope.read.index import Snapshots
from peerscope.read.rows import Rows, layout_of

MAX_GROUP_MEMBERS = 2**27
_ROWS_IN_A_PART = 200_000


class Joiner:
    """Makes the records of one job, which share their groups."""

    def __init__(self, snapshots: Snapshots, ranks: int) -> None:
        self._ranks = ranks
        self._ids, self._groups = _groups(Rows(snapshots, "groups"), ranks)
        # Several matrices are often made of one part, one after the other.
        self._latest: Callable[..., tuple[Counters, Sizes]]
        self._latest = lru_cache(parallel.THREADS)(lambda read, *ends: read(*ends))

    def record(self, snapshots: Snapshots, node_of_rank: Ints | None = None) -> Record:
        snapshots = snapshots.take(np.argsort(snapshots.rank, kind="stable"))
        names = {"": 0}
        rows = Rows(snapshots, "communicators")
        local, inter = self._group(rows["local"]), rows["remote"] != 0
        memberships = Memberships(
            rank=rows.ranks(),
            name=rows.names("name", names),
            local=local,
            peers=np.where(inter, self._group(rows["remote"]), local) if inter.any() else local,
            position=np.where(inter, -1, rows["position"]),
            flags=rows["flags"].astype(np.int32),
        )
        before = np.append(0, np.cumsum(rows.counts)).astype(np.int32)
        counts = self._counts(snapshots.only("traffic", "sizes"), before, names)
        sections = partial(_other_sections, snapshots)
        return Record(
            self._ranks, list(names), self._groups, memberships, counts, node_of_rank, sections
        )

    def _counts(
        self, snapshots: Snapshots, memberships_before: Ints, names: dict[str, int]
    ) -> Counts:
        def read(first: int, stop: int, with_sizes: bool) -> tuple[Counters, Sizes]:
            start, end = np.searchsorted(snapshots.rank, np.array([first, stop], np.int32))
            some, before = snapshots.take(slice(start, end)), memberships_before[start : end + 1]
            traffic, *sizes = some.sections("traffic", *["sizes"] * with_sizes)
            return (
                self._counters(Rows(some, "traffic", traffic), before, names),
                self._sizes(Rows(some, "sizes", sizes[0])) if sizes else Sizes.empty(),
            )

        if snapshots.index.batch:
            return Counts.held(self._ranks, *read(0, self._ranks, True))
        so_far = np.cumsum(
            snapshots.sizes("traffic") // layout_of("traffic").itemsize, dtype=np.int64
        )
        cuts = snapshots.rank[run_starts(so_far // _ROWS_IN_A_PART)[1:]].tolist()
        bounds = sorted({0, *cuts, self._ranks})
        return Counts(
            bounds,
            lambda first, stop: self._latest(read, first, stop, False)[0],
            lambda first, stop: read(first, stop, True),
            int(so_far.max(initial=0)),
        )

    def _group(self, ids: Ints) -> Ints:
        if not len(self._ids):
            return np.full(len(ids), UNKNOWN, np.int32)
        at = np.searchsorted(self._ids[:-1], ids).astype(np.int32)
        return np.where(self._ids[at] == ids, at, UNKNOWN)

    def _counters(self, rows: Rows, memberships_before: Ints, names: dict[str, int]) -> Counters:
        peer, flow, size = (rows[one].copy() for one in ("peer", "kind", "bytes"))
        is_odd = (peer >= self._ranks) | ((peer < NOBODY) & (peer > OTHER_JOB))
        rows.refuse(is_odd, "has an impossible peer")
        rows.refuse(flow >= len(Flow), "has an unknown kind of traffic")
        size[peer == NOBODY] = 0
        return Counters(
            rank=rows.ranks(),
            peer=peer,
            flow=flow.astype(np.int8),
            membership=rows.resolve(
                "communicator", "communicator", np.diff(memberships_before), memberships_before[:-1]
            ),
            cause=rows.names("cause", names),
            bytes=size,
            messages=rows["messages"].copy(),
        )

    def _sizes(self, rows: Rows) -> Sizes:
        peer, flow, bucket, count = (
            rows[one].copy() for one in ("peer", "kind", "bucket", "messages")
        )
        is_odd = (peer >= self._ranks) | (flow > 1) | (bucket >= BUCKETS)
        rows.refuse(is_odd, "has an impossible histogram")
        return Sizes(rows.ranks(), peer, flow.astype(np.int8), bucket.astype(np.int8), count)


def _other_sections(snapshots: Snapshots) -> Sections:
    others: dict[int, dict[int, list[bytes]]] = {}
    for snapshot in snapshots:
        for section, data in snapshot.others:
            others.setdefault(section, {}).setdefault(snapshot.rank, []).append(data)
    return others


def _groups(rows: Rows, ranks: int) -> tuple[Ints, Groups]:
    """The sorted ids, and their groups. Of the many copies of a group, the first is used."""
    first, count, stride = rows.ints("first", "count", "stride")
    last = first + (count - 1) * stride
    inside = (np.minimum(first, last) >= 0) & (np.maximum(first, last) < ranks)
    rows.refuse(
        (count < 1) | ~(inside | ((first == -1) & (stride == 0))), "has an impossible group"
    )

    starts = run_starts(rows["id"], rows.each(np.arange(len(rows.counts))))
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
    return ids, Groups(members.astype(np.int32), np.append(0, ends).astype(np.int32))
