"""What a job cost, and lost. docs/formats.md defines the figures."""

from dataclasses import replace

import numpy as np

from peerscope.analyse.balance import balance_of
from peerscope.analyse.cores import allocated_cores, cores_of_ranks, usable_cores
from peerscope.analyse.diagnosis import diagnose, findings
from peerscope.model import Job, Launch
from peerscope.model.arrays import Ints
from peerscope.model.outline import Outline
from peerscope.model.site import NO_ACCOUNT, UNKNOWN_APPLICATION, Cause, Ending, JobSummary
from peerscope.wording import printable

_HOUR = 3600
_LONGEST_NAME = 200
_LONGEST_SENTENCE = 2000


def summarise(job: Job) -> JobSummary:
    # A file's name is often one of the command's arguments.
    job = replace(job, set_up=replace(job.set_up, files={}))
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
    return replace(
        _summary(launch, _ending(job), cores),
        is_partial=balance is None or len(balance.ranks) < job.ranks,
        mpi_core_hours=min(in_mpi, core_hours),
        lost_core_hours=sum(one.lost_core_hours or 0.0 for one in causes),
        causes=causes,
    )


def summarise_outline(job: Outline) -> JobSummary:
    return _summary(job.launch, job.ending, int(usable_cores(job, job.processors).sum()))


def _summary(launch: Launch, ending: Ending, cores: int) -> JobSummary:
    """Without times or a diagnosis."""
    seconds = launch.seconds or 0.0
    return JobSummary(
        user=launch.user or "",
        application=_name(launch.executable) or UNKNOWN_APPLICATION,
        account=_name(launch.account) or NO_ACCOUNT,
        partition=_name(launch.partition),
        batch_id=_name(launch.batch_id),
        batch_step=_name(launch.batch_step),
        started=launch.started,
        ending=ending,
        is_partial=True,
        ranks=launch.ranks,
        nodes=launch.nodes or 0,
        cores=cores,
        seconds=seconds,
        core_hours=cores * seconds / _HOUR,
        mpi_core_hours=0.0,
        lost_core_hours=0.0,
        causes=[],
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
