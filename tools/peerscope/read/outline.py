"""The size and length of a spooled job, without its traffic: what can be had of any job at all."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from peerscope.model import Launch
from peerscope.model.outline import Outline
from peerscope.model.site import Ending
from peerscope.read.set_up import origin_of, processor_count, user_name
from peerscope.read.snapshots import Snapshot, State, each_snapshot
from peerscope.read.spool import open_spool_file
from peerscope.spec.stored import SECTIONS
from peerscope.spool import SpooledJob

_USAGE = np.dtype(SECTIONS["usage"].dtype)


class _Rank(NamedTuple):
    """The greater of two is the one that counts."""

    is_last: bool
    nanoseconds: int
    is_final: bool
    busy_threads: int
    processor: int
    observed: int
    processors: int


def read_outline(found: SpooledJob) -> Outline | None:
    """None if its files hold no snapshots that a job's collectors could have written."""
    ranks: dict[int, _Rank] = {}
    sizes, nodes = set(), set()
    origin: dict[str, Any] = {}
    for name in found.names:
        path = found.folder / name
        with contextlib.suppress(FileNotFoundError), open_spool_file(path, found.uid) as file:
            for snapshot in each_snapshot(path, file):
                if snapshot.state in (State.RUNNING, State.FINAL) and snapshot.fact("node"):
                    sizes.add(snapshot.ranks)
                    nodes.add(snapshot.fact("node"))
                    one = _rank_of(snapshot)
                    latest = ranks[snapshot.rank] = max(one, ranks.get(snapshot.rank, one))
                    if snapshot.rank == 0 and latest is one:
                        origin = origin_of(snapshot)
    if len(sizes) != 1:
        return None
    is_last, nanoseconds, is_final, *usage = np.array(list(ranks.values()), float).T
    origin["user"] = user_name(found.uid)
    launch = Launch(
        number=1,
        ranks=min(sizes),
        completed=int(is_final.sum()) == min(sizes),
        nodes=len(nodes),
        seconds=float(nanoseconds.max()) / 1e9,
        **origin,
    )
    is_killed = (is_last > is_final).any()
    ending: Ending = "finished" if is_final.all() else "killed" if is_killed else "unfinished"
    return Outline(launch, ending, *(column.astype(np.int64) for column in usage))


def _rank_of(snapshot: Snapshot) -> _Rank:
    is_final = snapshot.state == State.FINAL
    row = np.frombuffer(snapshot.take("usage").ljust(_USAGE.itemsize, b"\0"), _USAGE, 1)[0]
    return _Rank(
        is_final or snapshot.ended,
        snapshot.taken - snapshot.started,
        is_final,
        int(row["busy_threads"]),
        int(row["processor"]),
        int(row["observed"]),
        processor_count(snapshot),
    )
