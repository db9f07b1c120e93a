"""A job that hung, or did not finish."""

import re
from collections.abc import Iterator

import numpy as np

from peerscope.analyse import hang_sentences
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.hangs import STUCK_SECONDS, find_hangs
from peerscope.analyse.last_stacks import group_of, groups_of
from peerscope.model import Job
from peerscope.wording import duration, rank_list

# One wait of this length, and of this share of the job, is a stall even while other ranks run.
_STALL_SECONDS = 5.0
_STALL_SHARE = 0.5
# mpirun ends the other ranks some time after the first has died.
_EARLIER_SECONDS = 0.3

_ENDS_ITSELF = re.compile(r"\w*sleep|wait(4|pid|id)|f?sync|p?write\w*")

_LOOK = "`peerscope postmortem RUN` has each rank's last call and stack."
TIME_LIMIT = (
    "If it met its time limit, cure any other cause before you ask for more; else look in its "
    "output for why it ended."
)


def ending(job: Job) -> Iterator[Diagnosis]:
    if not job.unfinished:
        return
    if stopped := [rank for rank, seen in job.unfinished.items() if seen.is_stopped]:
        yield _stopped(job, stopped)
        return
    first_dead = _first_to_end(job)
    if not first_dead and (hang := _hang(job)):
        yield hang
    else:
        yield _incomplete(job, first_dead)


def _stopped(job: Job, ranks: list[int]) -> Diagnosis:
    """Whoever waits for them does not hang."""
    who = rank_list(ranks).capitalize()
    if all(job.unfinished[rank].ended for rank in ranks):
        evidence = f"{who} ended while stopped by a signal."
    else:
        evidence = f"{who} {agreeing(ranks, 'is', 'are')} stopped by a signal."
    advice = "Look for the batch system's suspension, the debugger or the Ctrl-Z that did it."
    return Diagnosis("incomplete", "Incomplete", ranks, evidence, advice)


def _ended_early(job: Job, moments: dict[int, float]) -> list[int]:
    ended = {rank: moment for rank, moment in moments.items() if job.unfinished[rank].ended}
    if not ended or max(moments.values()) - min(ended.values()) < _EARLIER_SECONDS:
        return []
    early = min(ended.values()) + _EARLIER_SECONDS / 2
    return [rank for rank, moment in ended.items() if moment < early]


def _first_to_end(job: Job) -> list[int]:
    """Ranks that ended well before the last did."""
    first = _ended_early(job, {rank: seen.taken for rank, seen in job.unfinished.items()})
    # Hosts' clocks may differ. Ages alone would blame a rank that only started late.
    if len(job.nodes) > 1:
        young = set(_ended_early(job, {r: seen.seconds for r, seen in job.unfinished.items()}))
        first = [rank for rank in first if rank in young]
    # A launcher that ends a hung job may also take its time between the ranks.
    calls = (job.unfinished[rank].call for rank in first)
    return [] if all(c and c.inside and c.seconds >= STUCK_SECONDS for c in calls) else first


def _hang(job: Job) -> Diagnosis | None:
    waits = {
        rank: seen.call.seconds
        for rank, seen in job.unfinished.items()
        if seen.call and seen.call.inside and seen.call.seconds >= STUCK_SECONDS
    }
    if not waits:
        return None
    hangs = find_hangs(job)
    long_wait = max(_STALL_SECONDS, _STALL_SHARE * (job.launch.seconds or 0))
    largest = max(hangs.collectives, key=lambda one: len(one.inside), default=None)
    absent = set(largest.absent if largest else ())
    outside = set(job.unfinished) - set(waits)
    if largest and largest.routine == "MPI_Init":
        ranks, lost = absent, max(waits.values())
        advice = "Look at what runs there before MPI_Init, in the program or in a script around it."
    elif hangs.cycles:
        ranks = {rank for cycle in hangs.cycles for rank in cycle.ranks}
        lost = min(waits.get(rank, np.inf) for rank in ranks)
        ranks = absent if largest and 0 < len(absent) < len(largest.inside) else ranks
        advice = "Make those calls match: each must have its partner's send, receive or collective."
    elif hangs.progressing:
        return None
    elif not outside:
        ranks, lost = {*absent, *hangs.holding_up} or set(waits), min(waits.values())
        advice = "Look for the call that those ranks skip, or for a wrong tag or communicator."
    elif max(waits.values()) >= long_wait or _are_blocked(job, outside, max(waits.values())):
        ranks = outside & {*absent, *hangs.holding_up} or outside
        lost = max(waits.values())
        advice = (
            f"Find out why {rank_list(listed(ranks))} {agreeing(listed(ranks), 'does', 'do')} not "
            "go on."
        )
    else:
        return None
    evidence = next(
        hang_sentences.causes(job, hangs),
        f"{rank_list(listed(waits)).capitalize()} had waited in MPI for {duration(lost)} or more.",
    )
    group = group_of(job, min(ranks))
    where = group.place if group else None
    return Diagnosis(
        "hang", "Hang", listed(ranks), evidence, f"{advice} {_LOOK}", float(lost), where=where
    )


def _are_blocked(job: Job, ranks: set[int], waited: float) -> bool:
    """On something that no time ends, for half the job. Waiting longer would tell little more."""
    groups = [one for one in groups_of(job) if ranks & set(one.ranks)]
    is_stuck = all(
        one.is_blocked and not any(_ENDS_ITSELF.fullmatch(frame.symbol) for frame in one.frames)
        for one in groups
    )
    are_seen = ranks <= {rank for one in groups for rank in one.ranks}
    return is_stuck and are_seen and waited >= _STALL_SHARE * (job.launch.seconds or 0)


def _incomplete(job: Job, first_dead: list[int]) -> Diagnosis:
    seen = job.unfinished
    aborted = [r for r, one in seen.items() if one.call and one.call.routine == "MPI_Abort"]
    ranks = listed(aborted or first_dead or seen)
    age = duration(min(seen[rank].seconds for rank in ranks))
    who = rank_list(ranks).capitalize()
    if aborted:
        evidence = f"{who} called MPI_Abort after {age}."
        advice = "The application's own output should say why."
    elif first_dead:
        evidence = f"{who} ended first, after {age}, without finishing MPI."
        advice = "Look in the job's output for that crash, abort or lack of memory."
    elif all(one.ended for one in seen.values()):
        evidence = f"{who} ended after {age} without finishing MPI."
        advice = TIME_LIMIT
    else:
        evidence = f"{who} had not finished after {age}: the job still runs, or it was killed."
        advice = "`peerscope top RUN` follows it if it runs."
    return Diagnosis("incomplete", "Incomplete", ranks, evidence, f"{advice} {_LOOK}")
