"""What a job cost, and lost. docs/spool-format.md defines the figures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis import diagnose, findings
from peerscope.analyse.functions import libraries
from peerscope.analyse.losses import HOUR, busy_threads, core_hours, used_cores
from peerscope.analyse.nodes import nodes_of
from peerscope.model import Job, Launch
from peerscope.model.accounting import breakdown_of
from peerscope.model.outline import Outline
from peerscope.model.site import (
    NO_ACCOUNT,
    PRIVATE_LIBRARIES,
    UNKNOWN_APPLICATION,
    Cause,
    Ending,
    JobSummary,
)
from peerscope.wording import printable

_LONGEST_NAME = 200
_LONGEST_SENTENCE = 2000
_MOST_LIBRARIES = 30
_SHARED_LIBRARY = re.compile(r"\.so(\.|$)")
# Other users' homes, as sites name them.
_HOME = re.compile(r"^/root/|/(home[\w-]*|users?\d*)/", re.IGNORECASE)


def summarise(job: Job, homes: Sequence[str] = ()) -> JobSummary:
    """`homes` are the paths of its owner's home folder."""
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
    nodes = nodes_of(job, found.core_hours)
    return replace(
        found,
        lost_core_hours=sum(one.lost_core_hours or 0.0 for one in causes),
        causes=causes,
        by_node=[replace(one, node=_name(one.node) or "") for one in nodes],
        by_library=_by_library(job, homes, found.core_hours),
    )


def _by_library(job: Job, homes: Sequence[str], most: float) -> dict[str, float]:
    if (code := code_of(job)) is None or not code.stacks.has_running_code:
        return {}
    found: dict[str, float] = {}
    shared = [one for one in libraries(code) if _SHARED_LIBRARY.search(one.name)]
    for one in shared[:_MOST_LIBRARIES]:
        is_home = _HOME.search(one.path) or one.path.startswith(tuple(f"{h}/" for h in homes))
        name = _name(one.path) if one.is_public and not is_home else PRIVATE_LIBRARIES
        found[name or ""] = found.get(name or "", 0) + min(
            one.seconds * code.ranks_in_all / HOUR, most
        )
    return found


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
    return "killed" if job.unfinished.seen.ended.any() else "unfinished"


def _name(text: str | None) -> str | None:
    return printable(text[:_LONGEST_NAME]) if text else None
