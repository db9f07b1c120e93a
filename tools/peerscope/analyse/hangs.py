"""Who waits for whom in a dead or hung job."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from peerscope import sparse
from peerscope.analyse.open_calls import OpenCalls, open_calls
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Ints, Mask, distinct, rows_of, run_starts
from peerscope.model.memo import remembered
from peerscope.model.progress import CallFlag
from peerscope.model.tables import UNKNOWN
from peerscope.model.unfinished import NO_PEER, Calls
from peerscope.spec.routines import ROUTINES, routine_named

# No member can leave these before all have entered. With a count for each peer, some may be 0.
_SYNCHRONISING = {
    *(
        key
        for key, one in ROUTINES.items()
        if (one.form, one.pattern) in (("blocking", "barrier"), ("blocking", "all_to_all"))
        and "receive_counts" not in one.roles
    ),
    *("Comm_dup", "Comm_split", "Comm_split_type", "Win_create", "Win_allocate", "File_open"),
    *("Comm_create", "Cart_create", "Cart_sub", "Win_allocate_shared", "Win_create_dynamic"),
}


@dataclass(frozen=True, slots=True)
class Cycle:
    """Each rank waits for the next, and the last for the first."""

    ranks: Sequence[int]
    certain: bool


@dataclass(frozen=True)
class StuckCollective:
    """A collective that some members are stuck in, and others are not in."""

    routine: str
    communicator: str
    inside: Ints
    absent: Ints
    # Otherwise some of the absent may have been in it, or be in it now.
    never_entered: bool


@dataclass(frozen=True)
class Hangs:
    cycles: Sequence[Cycle]
    collectives: Sequence[StuckCollective]
    # Ranks that are not stuck in a call that waits for anybody, and who waits for each.
    holding_up: Mapping[int, Sequence[int]]
    progressing: Ints  # their long calls have all that they need, and may be moving data

    @property
    def count(self) -> int:
        """Of the causes that it names."""
        return len(self.cycles) + len(self.collectives) + len(self.holding_up)


@remembered(1)
def find_hangs(job: Job) -> Hangs:
    waits = open_calls(job)
    collectives = [*_in_init(job, waits), *_collectives(job, waits)]
    rank, peer = waits.awaited
    is_waiting = np.zeros(job.ranks, np.bool_)
    for ranks in (rank, *(one.inside for one in collectives)):
        is_waiting[ranks] = True
    calls = waits.calls
    names_peer = np.zeros(job.ranks, np.bool_)
    names_peer[calls.rank] = (calls.peer != NO_PEER) | (calls.listed > 0)
    is_held = ~is_waiting[peer] & names_peer[rank]
    holding_up: dict[int, list[int]] = {}
    for held, by in rows_of(rank[is_held], peer[is_held]):
        holding_up.setdefault(by, []).append(held)
    progressing = calls.rank[_may_progress(job, waits) & waits.is_stuck & ~is_waiting[calls.rank]]
    return Hangs(list(_cycles(job, waits, collectives)), collectives, holding_up, progressing)


def _in_init(job: Job, waits: OpenCalls) -> Iterator[StuckCollective]:
    """A rank leaves no record until it is well inside."""
    is_init = job.unfinished.is_of(waits.calls, lambda name: name == "MPI_Init")
    inside = waits.calls.rank[waits.is_stuck & is_init]
    if len(inside) and len(absent := np.flatnonzero(~job.recorded)):
        yield StuckCollective("MPI_Init", "", inside, absent, never_entered=True)


def _may_progress(job: Job, waits: OpenCalls) -> Mask:
    calls = waits.calls
    is_of_file = job.unfinished.is_of(calls, lambda name: name.startswith("MPI_File_"))
    is_joint = calls.has(CallFlag.COLLECTIVE) | is_of_file
    return np.where(is_joint, ~_is_idle(job)[calls.rank], waits.has_partner)


def _is_idle(job: Job) -> Mask:
    """By rank: whether it polled in vain for most of its time in MPI."""
    if job.timing is None or (breakdown := breakdown_of(job)) is None:
        return np.ones(job.ranks, np.bool_)
    found = np.zeros(job.ranks, np.bool_)
    found[breakdown.ranks] = 2 * job.timing.usage.idle / 1e9 >= breakdown.of("mpi", "mpi_io")
    return found


def _collectives(job: Job, waits: OpenCalls) -> Iterator[StuckCollective]:
    calls, unfinished = waits.calls, job.unfinished
    rows = np.flatnonzero(calls.has(CallFlag.COLLECTIVE) & (calls.group != UNKNOWN))
    # Not by the communicator's name, which each rank may choose for itself.
    _, key = distinct(calls.group[rows], calls.routine[rows])
    order = np.argsort(key, kind="stable")
    seen_until = np.full(job.ranks, -np.inf)
    seen_until[unfinished.seen.rank] = np.where(
        unfinished.seen.ended, np.inf, unfinished.seen.seconds
    )
    for alike in sorted(np.split(rows[order], run_starts(key[order]))[1:], key=itemgetter(0)):
        first, ranks = alike[calls.seconds[alike].argmax()], calls.rank[alike]
        members = job.totals.groups[calls.group[first]]
        if not waits.is_stuck[first] or not len(
            absent := np.setdiff1d(members[members >= 0], ranks)
        ):
            continue
        routine, name = unfinished.routines[calls.routine[first]], calls.communicator[first]
        is_known = bool((seen_until[absent] > waits.began[first]).all())
        never_entered = is_known and routine_named(routine).key in _SYNCHRONISING
        yield StuckCollective(routine, unfinished.names[name], ranks, absent, never_entered)


def _cycles(job: Job, waits: OpenCalls, collectives: Sequence[StuckCollective]) -> Iterator[Cycle]:
    """One shortest cycle from each component of waiting ranks."""
    calls, seen, count = waits.calls, job.unfinished.seen, job.ranks + len(collectives)
    is_stuck = np.zeros(job.ranks, np.bool_)
    is_stuck[calls.rank] = waits.is_stuck
    # A collective is a vertex of its own, so that the edges grow with the ranks, not their square.
    edges = [waits.awaited]
    for vertex, one in enumerate(collectives, job.ranks):
        stuck = one.inside[is_stuck[one.inside]]
        edges.append((stuck, np.full(len(stuck), vertex, np.int32)))
        edges.append((np.full(len(one.absent), vertex, np.int32), one.absent))
    sources, targets = (np.concatenate(one) for one in zip(*edges, strict=True))
    if not len(sources):
        return
    began, age = np.full(count, -np.inf), np.full(count, np.inf)
    began[calls.rank], age[seen.rank] = waits.began, seen.seconds
    is_sure = np.zeros(count, np.bool_)
    threads = np.bincount(job.unfinished.calls.rank, minlength=job.ranks)[calls.rank]
    is_sure[calls.rank] = (threads == 1) & _names_its_wait(calls)
    is_sure[job.ranks :] = [one.never_entered for one in collectives]
    vertices, starts = _shortest_cycles(sources, targets, count)
    # Snapshots of different times may show waits that never happened together.
    is_at_once = np.maximum.reduceat(began[vertices], starts) < np.minimum.reduceat(
        age[vertices], starts
    )
    is_certain, stops = (
        np.logical_and.reduceat(is_sure[vertices], starts),
        np.append(starts, len(vertices))[1:],
    )
    for start, stop, certain in rows_of(*(one[is_at_once] for one in (starts, stops, is_certain))):
        yield Cycle([one for one in vertices[start:stop].tolist() if one < job.ranks], certain)


def _names_its_wait(calls: Calls) -> Mask:
    is_unclear = calls.has(CallFlag.WAITS) | (
        calls.has(CallFlag.SENDS) & calls.has(CallFlag.RECEIVES)
    )
    # A loop of tests may have a time limit of its own.
    found: Mask = ~calls.has(CallFlag.POLLS) & ((calls.listed > 0) | ~is_unclear)
    return found


def _shortest_cycles(sources: Ints, targets: Ints, count: int) -> tuple[Ints, Ints]:
    """Through the lowest vertex of each strong component: end to end, and their starts."""
    # It is slow to import, and only a hung job needs it.
    from scipy.sparse.csgraph import breadth_first_order, connected_components

    def graph(*ends: Ints) -> "sparse.csr_array":
        return sparse.csr_array((np.ones(len(ends[0]), np.bool_), ends), shape=(count + 1,) * 2)

    _, component = connected_components(graph(sources, targets), connection="strong")
    is_inner = component[sources] == component[targets]
    sources, targets = sources[is_inner], targets[is_inner]
    lowest = np.unique(component, return_index=True)[1][component]
    roots = np.unique(lowest[sources])
    # One search serves all components, from a further vertex that leads to each root.
    joined = graph(np.append(sources, np.full(len(roots), count)), np.append(targets, roots))
    order, before = breadth_first_order(joined, count)
    closes = np.zeros(count + 1, np.bool_)
    closes[sources[targets == lowest[sources]]] = True
    closing = order[closes[order]]
    vertices, starts = array("i"), array("i")
    for (vertex,) in rows_of(closing[np.unique(lowest[closing], return_index=True)[1]]):
        path = [vertex]
        while (earlier := before[path[-1]]) != count:
            path.append(earlier)
        starts.append(len(vertices))
        vertices.extend(reversed(path))
    return np.array(vertices, np.int32), np.array(starts, np.int32)
