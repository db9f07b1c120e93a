"""Where the job's core-hours went, as one bar."""

from collections.abc import Iterator

from peerscope.analyse.course import steps_of
from peerscope.analyse.losses import CoreHours, core_hours
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import rows_of
from peerscope.model.breakdown import Breakdown
from peerscope.render.blocks import Block, Note, Section, known
from peerscope.render.uses import LEAST_SHARE, bar, core_time
from peerscope.wording import counted, duration


def _blocks(job: Job) -> Iterator[Block]:
    if (spent := core_hours(job)) and (breakdown := breakdown_of(job)):
        yield bar({use: share * spent.total for use, share in spent.shares.items()})
        yield Note(" ".join(_remarks(job, spent, breakdown)))


def _remarks(job: Job, spent: CoreHours, breakdown: Breakdown) -> Iterator[str]:
    seconds = duration(breakdown.seconds)
    yield f"{core_time(spent.total)}: {counted(spent.cores, 'core')} for {seconds}."
    if breakdown.error_seconds is not None:
        yield f"A rank's uses may each be off by {duration(breakdown.error_seconds)}."
    if breakdown.job_stopped >= LEAST_SHARE * breakdown.seconds:
        yield (
            f"The whole job was stopped for {duration(breakdown.job_stopped)}, which is no loss of "
            "the application's."
        )
    if job.timing is None:
        yield "That is one for each rank; threads were not counted."
    elif spent.busy_threads > spent.cores:
        yield f"The bar divides the time of the {counted(job.ranks, 'rank')} that ran on them."
    if len(breakdown.ranks) < job.ranks:
        yield f"Only {len(breakdown.ranks):,} of the {job.ranks:,} ranks were timed."


def _json(job: Job) -> dict[str, object]:
    if (spent := core_hours(job)) is None or (breakdown := breakdown_of(job)) is None:
        return {}
    uses, steps = breakdown.uses, steps_of(job)
    ranks = (
        {"rank": rank, "uses": dict(zip(uses, seconds, strict=True))}
        for rank, *seconds in rows_of(breakdown.ranks, *uses.values())
    )
    over_time = steps and [
        {"to_seconds": end, "shares": dict(zip(steps.shares, shares, strict=True))}
        for end, *shares in rows_of(steps.ends, *steps.shares.values())
        if shares
    ]
    whole = known(
        seconds=breakdown.seconds,
        uses=breakdown.means,
        error_seconds=breakdown.error_seconds,
        job_stopped_seconds=breakdown.job_stopped if "stopped" in uses else None,
        ranks=ranks,
        over_time=over_time or None,
    )
    return {"core_hours": vars(spent), "breakdown": whole}


SECTION = Section("Where the core-hours went", _blocks, _json)
