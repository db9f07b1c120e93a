"""What holds up a dead or hung job, in words."""

from collections.abc import Iterator

from peerscope.analyse.hangs import Cycle, Hangs, StuckCollective
from peerscope.analyse.last_stacks import group_of
from peerscope.model import Job
from peerscope.model.progress import ANY_SOURCE, ANY_TAG, Call, CallFlag
from peerscope.wording import rank_list

_MOST_STEPS = 6


def causes(job: Job, hangs: Hangs) -> Iterator[str]:
    yield from (_cycle(job, cycle) for cycle in hangs.cycles)
    yield from (
        _collective(job, one) for one in sorted(hangs.collectives, key=lambda one: -len(one.inside))
    )
    for rank, others in hangs.holding_up.items():
        yield f"Rank {rank} {_state(job, rank)}, and holds up {rank_list(others)}."


def request_in_words(request: Call) -> str:
    """Such as `a receive from rank 2 with tag 7`."""
    if CallFlag.COLLECTIVE in request.flags:
        return "a nonblocking collective"
    if request.peer is None:
        return "a request"
    way = "a send to" if CallFlag.SENDS in request.flags else "a receive from"
    peer = "any rank" if request.peer == ANY_SOURCE else f"rank {request.peer}"
    return f"{way} {peer} with {'any tag' if request.tag == ANY_TAG else f'tag {request.tag}'}"


def _cycle(job: Job, cycle: Cycle) -> str:
    ranks = [*cycle.ranks, cycle.ranks[0]]
    shown = [str(rank) for rank in ranks]
    if len(shown) > 2 * _MOST_STEPS:
        shown[_MOST_STEPS:-2] = ["..."]
    steps = []
    doubt = ""
    for rank, peer in zip(cycle.ranks[:_MOST_STEPS], ranks[1:], strict=False):
        if call := job.unfinished[rank].call:
            steps.append(f"rank {rank} waits in {call.routine} for rank {peer}")
            if request := next((one for one in call.pending if one.peer == peer), None):
                steps[-1] += f" ({request_in_words(request)})"
            elif CallFlag.WAITS in call.flags:
                doubt = " A wait's peer is a guess: it is that of the last call that named one."
    if len(cycle.ranks) > _MOST_STEPS:
        steps.append(f"and so on through {len(cycle.ranks):,} ranks")
    verdict = "Deadlock" if cycle.certain else "Possible deadlock"
    return f"{verdict} in the cycle {' -> '.join(shown)}: {', '.join(steps)}.{doubt}"


def _collective(job: Job, one: StuckCollective) -> str:
    where = f"{one.routine} on {one.communicator or 'a communicator without a name'}"
    absent, inside = rank_list(one.absent).capitalize(), rank_list(one.inside)
    if one.routine == "MPI_Init":
        return f"{absent} never entered the MPI_Init that holds {inside}."
    state = f" It {_state(job, int(one.absent[0]))}." if len(one.absent) == 1 else ""
    if one.never_entered:
        return f"{absent} never entered the {where} that holds {inside}.{state}"
    return f"{absent} had not entered, or had already left, the {where} that holds {inside}.{state}"


def _state(job: Job, rank: int) -> str:
    if job.completed[rank]:
        return "has finished"
    seen = job.unfinished.get(rank)
    group = None if job.is_discreet else group_of(job, rank)
    if group and not group.routine and not (seen and seen.call and seen.call.inside):
        return f"was {'blocked' if group.is_blocked else 'running'} in {group.place}"
    if seen is None or (seen.call is None and seen.mpi_seconds is None):
        return "left no record of its calls"
    if seen.call is None:
        return "was not waiting in MPI"
    call = seen.call
    return f"was in {call.routine}" if call.inside else f"was outside MPI, after {call.routine}"
