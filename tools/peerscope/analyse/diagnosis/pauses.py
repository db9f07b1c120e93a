"""Ranks that are stopped, asleep or in the kernel."""

import re
from collections.abc import Iterator
from functools import partial

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.entry import Charges, Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_use
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.model.arrays import Floats
from peerscope.model.change import Change
from peerscope.model.stacks import Frame, StackState
from peerscope.wording import counted, duration, rank_list

_WAITS_FOR = {
    r"\w*sleep": ("on a timer", "Remove the sleep, or wait with a blocking MPI call in its place."),
    r"read|p?select|p?poll|epoll_p?wait|recv\w*|accept\w*|f?gets|getline|_*\w*scanf": (
        "waiting for input",
        "Give it its input in a file, or have what feeds it keep up.",
    ),
    r"wait(4|pid|id)?|system|pclose": (
        "waiting for another program",
        "Run that program after the job, or in the background.",
    ),
}
# A page fault costs at least this, so with fewer than that would explain, the time is in calls.
_FAULT_SECONDS = 2e-7
_FAULTS_SHARE = 0.04
_GETS_MEMORY = re.compile(r"alloc|free|mmap|munmap|brk|memset")
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def _is_native_call(names: str, frame: Frame) -> bool:
    return not frame.is_python and bool(re.fullmatch(names, frame.symbol))


def _worst(tree: LossTree, seconds: Floats) -> tuple[list[int], str]:
    """The ranks that have at least half as much as the worst, and the subject of a sentence."""
    ranks = listed(tree.breakdown.ranks[seconds >= seconds.max() / 2])
    return ranks, f"{rank_list(ranks).capitalize()} {agreeing(ranks, 'is', 'are')}"


def _up_to(ranks: list[int], seconds: Floats) -> str:
    return agreeing(ranks, "", "up to ") + duration(seconds.max())


def stops(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    stopped = tree.breakdown.of("stopped") - tree.breakdown.job_stopped
    if stopped.max() <= 0 or job.unfinished.seen.is_stopped.any():
        return
    ranks, who = _worst(tree, stopped)
    found = Diagnosis(
        "throttled",
        "Stopped",
        ranks,
        f"{who} stopped for {_up_to(ranks, stopped)} while the rest of the job runs.",
        "Find what sends SIGSTOP or freezes it: cpulimit, a debugger, or the batch system's "
        "sharing of the node.",
        charges={"stopped": tree.losses["stopped"]},
    )
    yield located(found, None, stretch_of_use(job, tree, ranks, "stopped"))


def sleeping(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if tree.losses["asleep"] <= 0:
        return
    ranks, who = _worst(tree, tree.asleep)
    why, advice, place = "", "Look for the sleep, lock or input that it waits for.", None
    if code := code_of(job):
        rows = code.blocked & ~code.has_state(StackState.OTHER_THREAD | StackState.ON_FILE)
        rows &= code.rows_of(ranks)
        place, whole = place_of(job, rows), code.times.time[rows].sum()
        for names, (reason, cure) in _WAITS_FOR.items():
            under = code.rows_under(partial(_is_native_call, names))
            if code.times.time[rows & under].sum() > whole / 2:
                why, advice = f" {reason}", cure
    evidence = (
        f"{who} asleep for {_up_to(ranks, tree.asleep)}{why}{in_place(job, place)}, and others "
        "wait."
    )
    found = Diagnosis(
        "sleeping", "Sleeping", ranks, evidence, advice, charges={"asleep": tree.losses["asleep"]}
    )
    yield located(found, place, stretch_of_use(job, tree, ranks, "asleep"))


def system_time(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    kernel, samples = tree.activities.kernel, job.timing.samples if job.timing else None
    if tree.losses["kernel"] <= 0 or samples is None:
        return
    ranks, who = _worst(tree, kernel)
    has_faults = len(samples.processes) == len(kernel)
    faults = int(samples.processes.faults[kernel.argmax()]) if has_faults else 0
    is_faults = faults * _FAULT_SECONDS >= _FAULTS_SHARE * kernel.max()
    place, changes = None, []
    if code := code_of(job):
        gets = code.rows_under(lambda frame: _GETS_MEMORY.search(frame.symbol)) & code.computing
        place = place_of(job, gets if is_faults else tree.activities.calling_rows, ranks)
    if is_faults:
        what = f"with {counted(faults, 'page fault')} on memory that it keeps getting anew"
        advice = "Allocate those arrays once, and use them again."
        if (
            "MALLOC_MMAP_THRESHOLD_" not in job.set_up.environment
            and "MALLOC_MMAP_MAX_" not in job.set_up.environment
        ):
            changes.append(Change("malloc keeps its memory", variables=_KEEP_MEMORY))
            keep = Spelling.of(job).variables(_KEEP_MEMORY)
            advice = f"If it comes from malloc, let that keep it: {keep}. Or else {advice.lower()}"
    else:
        what, advice = "in system calls", "Make fewer of them; `strace -c -f` counts each kind."
    evidence = (
        f"{who} in the kernel for {_up_to(ranks, kernel)}, "
        f"{what}{in_place(job, place, ', mostly from')}."
    )
    charges: Charges = {"kernel": tree.losses["kernel"]}
    found = Diagnosis(
        "system-time", "System time", ranks, evidence, advice, changes=changes, charges=charges
    )
    yield located(found, place, stretch_of_use(job, tree, ranks, "kernel"))
