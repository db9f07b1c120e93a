"""What a job cost, and lost. docs/formats.md defines the figures."""

from dataclasses import replace

from peerscope.analyse.diagnosis import diagnose, findings
from peerscope.analyse.losses import HOUR, busy_threads, core_hours, used_cores
from peerscope.model import Job, Launch
from peerscope.model.accounting import breakdown_of
from peerscope.model.outline import Outline
from peerscope.model.site import NO_ACCOUNT, UNKNOWN_APPLICATION, Cause, Ending, JobSummary
from peerscope.wording import printable

_LONGEST_NAME = 200
_LONGEST_SENTENCE = 2000


def summarise(job: Job) -> JobSummary:
    # A file's name is often one of the command's arguments.
    job = replace(job, set_up=replace(job.set_up, files={}), is_discreet=True)
    breakdown, spent = breakdown_of(job), core_hours(job)
    if breakdown is None or spent is None:
        found = _summary(job.launch, _ending(job), int(job.recorded.sum()), job.launch.seconds or 0)
    else:
        uses = {str(use): share * spent.total for use, share in spent.shares.items()}
        found = replace(
            _summary(job.launch, _ending(job), spent.cores, breakdown.seconds),
            is_partial=len(breakdown.ranks) < job.ranks,
            mpi_core_hours=uses["mpi"] + uses["mpi_io"],
            uses=uses,
        )
    causes = []
    left = found.core_hours
    for one, sentence in zip(diagnose(job), findings(job), strict=True):
        lost = one.seconds_lost and min(found.cores * one.seconds_lost / HOUR, left)
        left -= lost or 0
        causes.append(Cause(one.code, lost, printable(sentence)[:_LONGEST_SENTENCE]))
    return replace(
        found, lost_core_hours=sum(one.lost_core_hours or 0.0 for one in causes), causes=causes
    )


def summarise_outline(job: Outline) -> JobSummary:
    cores = used_cores(busy_threads(job), job.nodes, job.processors)
    return _summary(job.launch, job.ending, cores, job.seconds)


def _summary(launch: Launch, ending: Ending, cores: int, seconds: float) -> JobSummary:
    """Without times or a diagnosis."""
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
        core_hours=cores * seconds / HOUR,
        mpi_core_hours=0.0,
        lost_core_hours=0.0,
        causes=[],
    )


def _ending(job: Job) -> Ending:
    if not job.unfinished:
        return "finished"
    return "killed" if any(seen.ended for seen in job.unfinished.values()) else "unfinished"


def _name(text: str | None) -> str | None:
    return printable(text[:_LONGEST_NAME]) if text else None
