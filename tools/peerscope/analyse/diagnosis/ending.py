"""A job that hung, or did not finish."""

import re
from collections.abc import Iterator

import numpy as np

from peerscope.analyse import hang_sentences
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.hangs import find_hangs
from peerscope.analyse.last_stacks import group_of, groups_of
from peerscope.analyse.open_calls import STUCK_SECONDS
from peerscope.model import Job
from peerscope.model.arrays import Floats, Ints, Mask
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
    if job.unfinished.seen.is_stopped.any():
        yield _stopped(job)
        return
    first_dead = _first_to_end(job)
    if not len(first_dead) and (hang := _hang(job)):
        yield hang
    else:
        yield _incomplete(job, first_dead)


def _stopped(job: Job) -> Diagnosis:
    """Whoever waits for them does not hang."""
    seen = job.unfinished.seen
    ranks = listed(seen.rank[seen.is_stopped])
    who = rank_list(ranks).capitalize()
    if seen.ended[seen.is_stopped].all():
        evidence = f"{who} ended while stopped by a signal."
    else:
        evidence = f"{who} {agreeing(ranks, 'is', 'are')} stopped by a signal."
    advice = "Look for the batch system's suspension, the debugger or the Ctrl-Z that did it."
    return Diagnosis("incomplete", "Incomplete", ranks, evidence, advice)


def _ended_early(ended: Mask, moments: Floats) -> Mask:
    first = moments[ended].min(initial=np.inf)
    is_early: Mask = ended & (moments < first + _EARLIER_SECONDS / 2)
    return is_early & bool(moments.max() - first >= _EARLIER_SECONDS)


def _first_to_end(job: Job) -> Ints:
    """Ranks that ended well before the last did."""
    seen = job.unfinished.seen
    is_first = _ended_early(seen.ended, seen.taken)
    # Hosts' clocks may differ. Ages alone would blame a rank that only started late.
    if len(job.nodes) > 1:
        is_first &= _ended_early(seen.ended, seen.seconds)
    first: Ints = seen.rank[is_first]
    # A launcher that ends a hung job may also take its time between the ranks.
    return first[:0] if (job.unfinished.waited(job.ranks)[first] >= STUCK_SECONDS).all() else first


def _hang(job: Job) -> Diagnosis | None:
    waited, unfinished = job.unfinished.waited(job.ranks), job.unfinished.seen.rank
    if not len(stuck := np.flatnonzero(waited >= STUCK_SECONDS)):
        return None
    hangs, longest = find_hangs(job), float(waited.max())
    long_wait = max(_STALL_SECONDS, _STALL_SHARE * (job.launch.seconds or 0))
    largest = max(hangs.collectives, key=lambda one: len(one.inside), default=None)
    absent = largest.absent if largest else stuck[:0]
    missing = np.union1d(absent, np.fromiter(hangs.holding_up, np.int64))
    outside = unfinished[waited[unfinished] < STUCK_SECONDS]
    if largest and largest.routine == "MPI_Init":
        ranks, lost = absent, longest
        advice = "Look at what runs there before MPI_Init, in the program or in a script around it."
    elif hangs.cycles:
        ranks = np.fromiter((rank for cycle in hangs.cycles for rank in cycle.ranks), np.int64)
        lost = waited[ranks].min()
        ranks = absent if largest and 0 < len(absent) < len(largest.inside) else ranks
        advice = "Make those calls match: each must have its partner's send, receive or collective."
    elif len(hangs.progressing):
        return None
    elif not len(outside):
        ranks, lost = missing if len(missing) else stuck, waited[stuck].min()
        advice = "Look for the call that those ranks skip, or for a wrong tag or communicator."
    elif longest >= long_wait or _are_blocked(job, outside, longest):
        both = np.intersect1d(outside, missing)
        ranks, lost = both if len(both) else outside, longest
        verb = agreeing(listed(ranks), "does", "do")
        advice = f"Find out why {rank_list(ranks)} {verb} not go on."
    else:
        return None
    evidence = next(hang_sentences.causes(job, hangs), None) or (
        f"{rank_list(stuck).capitalize()} had waited in MPI for {duration(lost)} or more."
    )
    group = group_of(job, int(ranks.min()))
    where = group.place if group else None
    return Diagnosis(
        "hang", "Hang", listed(ranks), evidence, f"{advice} {_LOOK}", float(lost), where=where
    )


def _are_blocked(job: Job, ranks: Ints, waited: float) -> bool:
    """On something that no time ends, for half the job. Waiting longer would tell little more."""
    is_asked, is_seen = np.zeros((2, job.ranks), np.bool_)
    is_asked[ranks] = True
    for one in (one for one in groups_of(job) if is_asked[one.ranks].any()):
        if not one.is_blocked or any(_ENDS_ITSELF.fullmatch(frame.symbol) for frame in one.frames):
            return False
        is_seen[one.ranks] = True
    return bool(is_seen[ranks].all()) and waited >= _STALL_SHARE * (job.launch.seconds or 0)


def _incomplete(job: Job, first_dead: Ints) -> Diagnosis:
    seen, aborted = job.unfinished.seen, job.unfinished.ranks_in("MPI_Abort")
    ranks = next(filter(len, (aborted, first_dead, seen.rank)))
    age = duration(seen.seconds[np.searchsorted(seen.rank, ranks)].min())
    who = rank_list(ranks).capitalize()
    if len(aborted):
        evidence = f"{who} called MPI_Abort after {age}."
        advice = "The application's own output should say why."
    elif len(first_dead):
        evidence = f"{who} ended first, after {age}, without finishing MPI."
        advice = "Look in the job's output for that crash, abort or lack of memory."
    elif seen.ended.all():
        evidence = f"{who} ended after {age} without finishing MPI."
        advice = TIME_LIMIT
    else:
        evidence = f"{who} had not finished after {age}: the job still runs, or it was killed."
        advice = "`peerscope top RUN` follows it if it runs."
    return Diagnosis("incomplete", "Incomplete", listed(ranks), evidence, f"{advice} {_LOOK}")
