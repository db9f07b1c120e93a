"""The ranks' times as the table and `run`'s summary give them, in agreement with the bar."""

from collections.abc import Mapping

from peerscope.analyse.balance import balance_of
from peerscope.analyse.times import Floats, RankTimes, rank_times, stopped_seconds
from peerscope.analyse.uses import RankUses, rank_uses
from peerscope.model import Job
from peerscope.model.arrays import Ints
from peerscope.render.uses import LEAST_SHARE, LOOKS


def measured_times(job: Job) -> RankTimes | None:
    """The profiler's, which are exact, if it ran."""
    if job.profile is not None:
        return rank_times(job.profile)
    return balance.times if (balance := balance_of(job)) else None


def with_processor_wait(job: Job) -> RankUses | None:
    """The ranks' uses, if that one shows in the bar of core-hours and the table covers as much."""
    if job.profile and (job.profile.only_rank is not None or stopped_seconds(job.profile)):
        return None
    each = rank_uses(job)
    shows = each and each.uses["processor_wait"].mean() >= LEAST_SHARE * each.seconds
    return each if shows else None


def shown_times(job: Job) -> tuple[Ints, Mapping[str, Floats]] | None:
    """The ranks, and the seconds of each for the rows of the table."""
    if (times := measured_times(job)) is None:
        return None
    if (each := with_processor_wait(job)) is None:
        return times.ranks, times.parts()
    return each.ranks, {
        "elapsed": each.seconds - each.uses["finished"],
        "MPI": each.uses["mpi"] + each.uses["mpi_io"],
        "compute": each.uses["computing"],
        LOOKS["processor_wait"].name: each.uses["processor_wait"],
    }
