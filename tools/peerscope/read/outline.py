"""The size and length of a spooled job, without its traffic: what can be had of any job at all."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from peerscope.model import Launch
from peerscope.model.by_rank import ByRank
from peerscope.model.outline import Outline
from peerscope.model.site import Ending
from peerscope.read.rows import layout_of
from peerscope.read.set_up import origin_of, processor_list, user_name
from peerscope.read.spool import open_spool_file
from peerscope.snapshots import Snapshot, State, each_snapshot
from peerscope.spool import SpooledJob


class _Rank(NamedTuple):
    """The greater of two is the one that counts."""

    is_last: bool
    nanoseconds: int
    is_final: bool
    busy_threads: int
    processor: int
    observed: int
    start_up: int
    rest_of_life: int
    node: int
    processors: str


def read_outline(found: SpooledJob) -> Outline | None:
    """None if its files hold no snapshots that a job's collectors could have written."""
    ranks: dict[int, _Rank] = {}
    sizes = set()
    nodes: dict[str | None, int] = {}
    origin: dict[str, Any] = {}
    for name in found.names:
        path = found.folder / name
        with contextlib.suppress(FileNotFoundError), open_spool_file(path, found.uid) as file:
            for snapshot in each_snapshot(path, file):
                if snapshot.state in (State.RUNNING, State.FINAL) and snapshot.fact("node"):
                    sizes.add(snapshot.ranks)
                    one = _rank_of(snapshot, nodes.setdefault(snapshot.fact("node"), len(nodes)))
                    latest = ranks[snapshot.rank] = max(one, ranks.get(snapshot.rank, one))
                    if snapshot.rank == 0 and latest is one:
                        origin = origin_of(snapshot.facts, snapshot.started, path)
    if len(sizes) != 1:
        return None
    figures = np.array([one[:-1] for one in ranks.values()], float).T
    is_last, nanoseconds, is_final, threads, processor, observed, start_up, rest, node = figures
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
    seconds = float(start_up.clip(0).max() + np.where(rest > 0, rest, nanoseconds).max()) / 1e9
    threads, processor, observed, node = np.array([threads, processor, observed, node], np.int64)
    texts, which = np.unique([one.processors for one in ranks.values()], return_inverse=True)
    lists = ByRank[str](texts.tolist(), which).converted(lambda text: text or None)
    return Outline(launch, ending, seconds, threads, processor, observed, node, lists)


def _rank_of(snapshot: Snapshot, node: int) -> _Rank:
    is_final = snapshot.state == State.FINAL
    usage, life = _first_row(snapshot, "usage"), _first_row(snapshot, "life")
    return _Rank(
        is_final or snapshot.ended,
        snapshot.taken - snapshot.started,
        is_final,
        int(usage["busy_threads"]),
        int(usage["processor"]),
        int(usage["observed"]),
        int(life["start_up"]),
        int(usage["elapsed"]) + int(life["shut_down"]),
        node,
        processor_list(snapshot.fact("processors")) or "",
    )


def _first_row(snapshot: Snapshot, section: str) -> Any:
    """Zeros if it has none."""
    layout = layout_of(section)
    return np.frombuffer(snapshot.take(section).ljust(layout.itemsize, b"\0"), layout, 1)[0]
