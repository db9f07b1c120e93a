"""What a job cost, and lost. docs/formats.md defines the figures."""

import numpy as np

from peerscope.analyse.balance import balance_of
from peerscope.analyse.cores import allocated_cores, cores_of_ranks
from peerscope.analyse.diagnosis import diagnose, findings
from peerscope.model import Job
from peerscope.model.arrays import Ints
from peerscope.model.site import NO_ACCOUNT, UNKNOWN_APPLICATION, Cause, Ending, JobSummary
from peerscope.wording import printable

_HOUR = 3600
_LONGEST_NAME = 200
_LONGEST_SENTENCE = 2000


def summarise(job: Job) -> JobSummary:
    launch, balance, diagnosis = job.launch, balance_of(job), diagnose(job)
    seconds = launch.seconds or 0.0
    used = _used_cores(job)
    cores = int(used.sum())
    if any(one.code == "idle-cores" for one in diagnosis):
        cores = max(cores, allocated_cores(job))
    core_hours = cores * seconds / _HOUR
    in_mpi = float(balance.mpi @ used[balance.ranks]) / _HOUR if balance else 0.0

    causes = []
    left = core_hours
    for one, sentence in zip(diagnosis, findings(job), strict=True):
        lost = None if one.seconds_lost is None else min(cores * one.seconds_lost / _HOUR, left)
        left -= lost or 0
        causes.append(Cause(one.code, lost, printable(sentence)[:_LONGEST_SENTENCE]))
    return JobSummary(
        user=launch.user or "",
        application=_name(launch.executable) or UNKNOWN_APPLICATION,
        account=_name(launch.account) or NO_ACCOUNT,
        partition=_name(launch.partition),
        batch_id=_name(launch.batch_id),
        batch_step=_name(launch.batch_step),
        started=launch.started,
        ending=_ending(job),
        is_partial=balance is None or len(balance.ranks) < job.ranks,
        ranks=job.ranks,
        nodes=len(job.nodes),
        cores=cores,
        seconds=seconds,
        core_hours=core_hours,
        mpi_core_hours=min(in_mpi, core_hours),
        lost_core_hours=sum(one.lost_core_hours or 0.0 for one in causes),
        causes=causes,
    )


def _used_cores(job: Job) -> Ints:
    """For each rank: one for each busy thread that can have a processor, and 0 without a record."""
    cores = job.recorded.astype(np.int64)
    if job.timing is not None:
        cores[job.timing.usage.rank] = cores_of_ranks(job, job.timing.usage)
    return cores


def _ending(job: Job) -> Ending:
    if not job.unfinished:
        return "finished"
    return "killed" if any(seen.ended for seen in job.unfinished.values()) else "unfinished"


def _name(text: str | None) -> str | None:
    return printable(text[:_LONGEST_NAME]) if text else None
