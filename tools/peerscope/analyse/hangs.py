"""Who waits for whom in a dead or hung job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerscope import sparse
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.progress import ANY_SOURCE, ANY_TAG, Call, CallFlag
from peerscope.spec.routines import ROUTINES, routine_named

# A shorter wait is what any job shows when it is stopped at a random moment.
STUCK_SECONDS = 1.0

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


@dataclass(frozen=True)
class Cycle:
    """Each rank waits for the next, and the last for the first."""

    ranks: Sequence[int]
    certain: bool


@dataclass(frozen=True)
class StuckCollective:
    """A collective that some members are stuck in, and others are not in."""

    routine: str
    communicator: str
    inside: Sequence[int]
    absent: Sequence[int]
    # Otherwise some of the absent may have been in it, or be in it now.
    never_entered: bool


@dataclass(frozen=True)
class Hangs:
    cycles: Sequence[Cycle]
    collectives: Sequence[StuckCollective]
    # Ranks that are not stuck in a call that waits for anybody, and who waits for each.
    holding_up: Mapping[int, Sequence[int]]
    progressing: Sequence[int]  # their long calls have all that they need, and may be moving data


def find_hangs(job: Job) -> Hangs:
    calls = {rank: seen.call for rank, seen in job.unfinished.items() if seen.call is not None}
    inside = {rank: call for rank, call in calls.items() if call.inside}
    stuck = {rank: call for rank, call in inside.items() if call.seconds >= STUCK_SECONDS}
    collectives = [*_in_init(job, stuck), *_collectives(job, inside)]
    awaited = [
        (rank, peer) for rank, call in stuck.items() for peer in _awaited(rank, call, inside)
    ]
    waiting = {*(rank for rank, _ in awaited), *(r for one in collectives for r in one.inside)}
    holding_up: dict[int, list[int]] = {}
    for rank, peer in awaited:
        if peer not in waiting and (stuck[rank].peer is not None or stuck[rank].pending):
            holding_up.setdefault(peer, []).append(rank)
    cycles = list(_cycles(job, stuck, awaited, collectives))
    return Hangs(cycles, collectives, holding_up, list(_progressing(job, stuck, inside, waiting)))


def _in_init(job: Job, stuck: Mapping[int, Call]) -> Iterator[StuckCollective]:
    """A rank leaves no record until it is well inside."""
    inside = [rank for rank, call in stuck.items() if call.routine == "MPI_Init"]
    if inside and len(absent := np.flatnonzero(~job.recorded)):
        yield StuckCollective("MPI_Init", "", inside, absent.tolist(), never_entered=True)


def _progressing(
    job: Job, stuck: Mapping[int, Call], inside: Mapping[int, Call], waiting: set[int]
) -> Iterator[int]:
    idle = _idle_ranks(job)
    for rank, call in stuck.items():
        if rank in waiting:
            continue
        if call.routine.startswith("MPI_File_") or CallFlag.COLLECTIVE in call.flags:
            if rank not in idle:
                yield rank
        elif any(
            _meet(rank, end, other)
            for end in _ends(call)
            if end.peer is not None and end.peer in inside
            for other in _ends(inside[end.peer])
        ):
            yield rank


def _idle_ranks(job: Job) -> set[int]:
    """Those that polled in vain for most of their time in MPI."""
    if job.timing is None or (breakdown := breakdown_of(job)) is None:
        return set(job.unfinished)
    is_idle = 2 * job.timing.usage.idle / 1e9 >= breakdown.of("mpi", "mpi_io")
    return set(breakdown.ranks[is_idle].tolist())


def _awaited(rank: int, call: Call, inside: Mapping[int, Call]) -> list[int]:
    """The ranks without each of which the call cannot return."""
    peers = []
    for end in _ends(call):
        peer = end.peer if end.flags & (CallFlag.SENDS | CallFlag.RECEIVES) else end.earlier_peer
        others = _ends(inside[peer]) if peer is not None and peer in inside else ()
        unmet = peer != ANY_SOURCE and not any(_meet(rank, end, other) for other in others)
        peers.append(peer if unmet else None)
    takes_any = CallFlag.ANY_ONE in call.flags or call.routine.endswith(("any", "some"))
    if takes_any and (len(set(peers)) > 1 or call.pending_count != len(call.pending)):
        return []
    return sorted({peer for peer in peers if peer is not None})


def _ends(call: Call) -> Sequence[Call]:
    return call.pending or [call]


def _meet(rank: int, call: Call, other: Call) -> bool:
    """Whether the call and that of its peer are the two ends of one message."""
    if (other.group, other.communicator) != (call.group, call.communicator):
        return False
    ends = {one.flags & (CallFlag.SENDS | CallFlag.RECEIVES) for one in (call, other)}
    return (
        ends == {CallFlag.SENDS, CallFlag.RECEIVES}
        and other.peer in (rank, ANY_SOURCE)
        and (call.tag == other.tag or ANY_TAG in (call.tag, other.tag))
    )


def _began(job: Job, rank: int, call: Call) -> float:
    return job.unfinished[rank].seconds - call.seconds


def _collectives(job: Job, inside: Mapping[int, Call]) -> Iterator[StuckCollective]:
    # Not by the communicator's name, which each rank may choose for itself.
    ranks_in: dict[tuple[str, int], list[int]] = {}
    for rank, call in inside.items():
        if CallFlag.COLLECTIVE in call.flags and call.group is not None:
            ranks_in.setdefault((call.routine, call.group), []).append(rank)
    for (routine, group), ranks in ranks_in.items():
        first = max(ranks, key=lambda rank: inside[rank].seconds)
        members = job.totals.groups[group]
        absent = np.setdiff1d(members[members >= 0], ranks).tolist()
        if not absent or inside[first].seconds < STUCK_SECONDS:
            continue
        began = _began(job, first, inside[first])
        seen = [job.unfinished.get(rank) for rank in absent]
        known = all(one is not None and (one.ended or one.seconds > began) for one in seen)
        name = inside[first].communicator or ""
        yield StuckCollective(
            routine, name, ranks, absent, known and routine_named(routine).key in _SYNCHRONISING
        )


def _cycles(
    job: Job,
    stuck: Mapping[int, Call],
    awaited: Sequence[tuple[int, int]],
    collectives: Sequence[StuckCollective],
) -> Iterator[Cycle]:
    """One shortest cycle from each component of waiting ranks."""
    # A collective is a vertex of its own, so that the edges grow with the ranks, not their square.
    edges = list(awaited)
    for vertex, one in enumerate(collectives, job.ranks):
        edges += [(rank, vertex) for rank in one.inside if rank in stuck]
        edges += [(vertex, rank) for rank in one.absent]
    if not edges:
        return
    # It is slow to import, and only a hung job needs it.
    from scipy.sparse.csgraph import connected_components

    sources, targets = np.array(edges).T
    count = job.ranks + len(collectives)
    graph = sparse.csr_array((np.ones(len(edges)), (sources, targets)), shape=(count, count))
    _, component_of = connected_components(graph, connection="strong")
    components: dict[int, list[tuple[int, int]]] = {}
    for source, target in edges:
        if component_of[source] == component_of[target]:
            components.setdefault(component_of[source], []).append((source, target))
    for cycle in sorted(map(_shortest_cycle, components.values())):
        ranks = [vertex for vertex in cycle if vertex < job.ranks]
        # Snapshots of different times may show waits that never happened together.
        last_began = max(_began(job, rank, stuck[rank]) for rank in ranks)
        if last_began >= min(job.unfinished[rank].seconds for rank in ranks):
            continue
        certain = all(
            collectives[vertex - job.ranks].never_entered
            if vertex >= job.ranks
            else len(job.unfinished[vertex].calls) == 1 and _names_its_wait(stuck[vertex])
            for vertex in cycle
        )
        yield Cycle(ranks, certain)


def _names_its_wait(call: Call) -> bool:
    both = CallFlag.SENDS | CallFlag.RECEIVES
    # A loop of tests may have a time limit of its own.
    if CallFlag.POLLS in call.flags:
        return False
    return bool(call.pending) or (CallFlag.WAITS not in call.flags and both not in call.flags)


def _shortest_cycle(edges: Sequence[tuple[int, int]]) -> list[int]:
    """Through the lowest vertex of a strongly connected graph."""
    from scipy.sparse.csgraph import breadth_first_order

    vertices, ends = np.unique(edges, return_inverse=True)
    sources, targets = ends.reshape(-1, 2).T
    graph = sparse.csr_array((np.ones(len(edges)), (sources, targets)), shape=(len(vertices),) * 2)
    order, before = breadth_first_order(graph, 0)
    path = [order[np.isin(order, sources[targets == 0])][0]]
    while path[-1] != 0:
        path.append(before[path[-1]])
    return [int(vertices[vertex]) for vertex in reversed(path)]
