"""What to say of a job in which no cause was found."""

from collections.abc import Iterator

from peerscope.analyse.code import code_of
from peerscope.analyse.functions import functions
from peerscope.analyse.loss_tree import NOTABLE_SECONDS, NOTABLE_SHARE, LossTree, loss_tree
from peerscope.model import Job
from peerscope.model.timing import HIDDEN
from peerscope.wording import USE_NAMES, percent

_LEAST_SHARE = 0.05


def without_diagnosis(job: Job) -> str:
    """Where the time went, and what was not judged."""
    partly = " The record is partly missing: see the caveats." * bool(
        job.missing or not job.recorded.all()
    )
    if (tree := loss_tree(job)) is None:
        return f"No cause was found in the traffic. Time was not measured.{partly}"
    whole = tree.breakdown.seconds
    shares = [
        f"{percent(seconds, whole)} {USE_NAMES[use]}"
        + (_most_in(job) if use == "computing" else "")
        for use, seconds in sorted(tree.breakdown.means.items(), key=lambda item: -item[1])
        if seconds >= _LEAST_SHARE * whole
    ]
    unjudged = "; ".join(_unjudged(job, tree))
    return f"No cause was found. The time is {', '.join(shares)}. Not judged: {unjudged}.{partly}"


def _most_in(job: Job) -> str:
    found = functions(code) if (code := code_of(job)) else []
    if code is None or not found or found[0].self_seconds <= code.error_seconds:
        return ""
    share = percent(found[0].self_seconds, sum(one.self_seconds for one in found))
    return f" ({share} of that in {found[0].name})"


def _unjudged(job: Job, tree: LossTree) -> Iterator[str]:
    least = NOTABLE_SHARE * tree.seconds
    if tree.seconds < NOTABLE_SECONDS:
        yield "the times, since the job is too short"
        return
    if job.stacks is None or not job.stacks.has_running_code:
        yield "the code itself, since running code was not sampled"
    else:
        yield "whether the computing is needed, or could use the caches better"
    by_profiler = job.critical_path is not None and job.critical_path.processor_waits is not None
    if (job.timing.usage.queued == HIDDEN).any() if job.timing else not by_profiler:
        yield "waiting for a processor, which was not measured"
    if not tree.is_balance_known:
        yield "the balance of work, as the caveats say"
    if tree.losses.get("uneven_speed", 0) >= least / 2:
        yield "a difference between ranks that do the same, which may be the processors'"
    if tree.activities.asleep.min() >= least:
        yield "why all ranks sleep together"
    if tree.losses["transfer"] >= least:
        yield "whether all messages are needed, or hide waits that `run --critical-path` can trace"
