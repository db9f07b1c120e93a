"""Threads that wait for each other, and cores that no thread uses."""

import re
from collections.abc import Iterator

import numpy as np

from peerscope.analyse.code import Code, code_of
from peerscope.analyse.diagnosis.entry import Charges, Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_rows
from peerscope.analyse.diagnosis.spelling import OTHER_NUMBER, Spelling
from peerscope.analyse.efficiency import whole_run
from peerscope.analyse.libraries import kind_of
from peerscope.analyse.loss_tree import NOTABLE_SHARE, LossTree
from peerscope.analyse.losses import busy_threads, core_hours
from peerscope.model import Job
from peerscope.model.arrays import Mask, ratio
from peerscope.model.change import Change
from peerscope.model.stacks import StackState
from peerscope.wording import ROUNDING, counted, duration, rank_list

_LOCK = re.compile(
    r"_*pthread_(mutex_(timed)?lock|spin_lock|rwlock_\w+lock)|_*lll_lock_wait\w*|omp_set_\w*lock_?"
    r"|GOMP_(critical_\w*start|atomic_start)|__kmpc_(critical\w*|set_lock)"
)
_OPENMP = ("libgomp", "libomp", "libiomp")
_THREADED_BLAS = re.compile(r"libopenblas(p|64_p|o)|libscipy_openblas|libmkl_|libblis-mt")
_LARGE_ROUTINE = re.compile(r"gemm|trsm|syrk|getrf|potrf|gesv|syev|heev|gesdd|geqrf")
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "GOTO_NUM_THREADS",
)
_IDLE_SHARE = 0.25


def _for_interpreter(code: Code) -> Mask:
    """CPython waits for its global lock on a condition. Its own locks are semaphores."""
    is_python = code.by_stack([one.is_python for one in code.stacks.frames])
    waits = code.by_stack(["cond_timedwait" in one.symbol for one in code.stacks.frames])
    found: Mask = (code.innermost(waits & is_python[code.stacks.callers]) != 0)[code.times.stack]
    return found


def lock_contention(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if (code := code_of(job)) is None or job.timing is None:
        return
    doing, usage = tree.activities, job.timing.usage
    for_python = _for_interpreter(code) & code.blocked
    rows = (
        code.rows_under(lambda frame: _LOCK.fullmatch(frame.symbol)) & ~code.in_mpi
    ) | for_python
    in_runtime = code.by_stack([one.module.name.startswith(_OPENMP) for one in code.stacks.frames])
    spins = (rows | (in_runtime[code.times.stack] != 0)) & code.computing
    spun, is_other = doing.sampled(spins), code.has_state(StackState.OTHER_THREAD)
    # Threads that live only briefly are found late.
    seen = doing.sampled(is_other & ~code.has_state(StackState.BLOCKED))
    seen_share = ratio(seen, (usage.processor - usage.system - usage.main_processor) / 1e9, 1)
    waited = doing.sampled(rows & ~is_other) + doing.sampled(rows & is_other) / seen_share.clip(0.4)
    joins = code.rows_under(lambda frame: re.search("pthread_(clock)?join", frame.symbol))
    at_barriers = doing.sampled((spins | joins) & ~rows)
    # Without the lock, the same work would be shared among the threads that have a processor.
    worked = np.maximum((usage.processor - usage.system) / 1e9 - spun - tree.breakdown.of("mpi"), 0)
    wanted = np.ceil((worked + waited) / np.maximum(tree.work, 1e-9) - NOTABLE_SHARE)
    threads = np.minimum(
        np.maximum(wanted, busy_threads(usage)), job.set_up.processor_counts(usage.rank)
    )
    kernel = np.minimum(usage.system / 1e9, waited)
    # Whoever had the lock first may wait as long again, at the next barrier.
    saved = np.minimum(
        (waited + np.minimum(waited, at_barriers) + kernel) / threads.clip(1),
        tree.work + doing.kernel - worked / threads.clip(1),
    )
    saved = saved.clip(0) * (threads > 1)
    if saved.max() <= 0:
        return
    ranks, row = listed(usage.rank[saved >= saved.max() / 2]), int(saved.argmax())
    if 2 * doing.sampled(for_python)[row] > waited[row]:
        lock, advice = "Python's global lock", "Use more ranks in place of Python's threads."
    else:
        lock = "a lock"
        advice = (
            "Do the work outside the lock, or let each thread keep its own part until the end. "
            f"{ROUNDING}"
        )
    place = place_of(job, rows, ranks)
    evidence = (
        f"The threads of rank {usage.rank[row]} wait {duration(waited[row])} in all for "
        f"{lock}{in_place(job, place)}."
    )
    in_kernel = min(float(doing.kernel.mean()), float(saved.mean()))
    charges: Charges = {
        "kernel": in_kernel,
        "computing": float(saved.mean()) - in_kernel,
        "uneven_work": float(saved.max() - saved.mean()),
    }
    found = Diagnosis(
        "lock-contention", "Lock contention", ranks, evidence, advice, charges=charges
    )
    yield located(found, place, stretch_of_rows(job, rows))


def uneven_threads(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    """Only the critical path sees inside OpenMP."""
    path = job.critical_path
    whole = whole_run(path) if path and path.has_openmp else None
    if whole is None or tree.is_crowded:
        return
    work, factors, ranks = tree.losses["computing"], whole.openmp, listed(tree.breakdown.ranks)
    uneven = work * (1 - min(factors.load_balance, 1))
    yield Diagnosis(
        "imbalance",
        "Uneven threads",
        ranks,
        f"The OpenMP threads' load balance is {factors.load_balance:.2f}.",
        f"Parallelise the serial part, or try schedule(dynamic) on the uneven loops. {ROUNDING}",
        charges={"computing": uneven},
    )
    yield Diagnosis(
        "serialisation",
        "Threads in turn",
        ranks,
        f"The OpenMP threads' serialisation efficiency is {factors.serialisation:.2f}.",
        "Shorten the critical sections and the chains of dependent tasks.",
        charges={"computing": (work - uneven) * (1 - min(factors.serialisation, 1))},
    )


def idle_cores(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    allocation, code = job.set_up.allocation, code_of(job)
    uses_gpu = code is not None and any(
        kind_of(f.module.name) == "GPU driver" for f in code.stacks.frames
    )
    if job.timing is None or tree.is_crowded or uses_gpu or (allocation and allocation.has_gpus):
        return
    yield from list(_cut_by_binding(job, tree)) or _left_unused(job, tree)


def _cut_by_binding(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    assert job.timing is not None
    set_up, usage, nodes = job.set_up, job.timing.usage, job.set_up.nodes.values()
    is_wished = any(set_up.environment.get(name) == "1" for name in _THREAD_VARIABLES)
    if (code := code_of(job)) is None or is_wished or not nodes or busy_threads(usage).max() > 1:
        return
    cores = sum(node.usable_cores for node in nodes)
    if (spent := core_hours(job)) and set_up.allocation:
        cores = min(cores, spent.cores)
    others = sum(node.busy_seconds or 0 for node in nodes) - usage.processor.sum() / 1e9
    each = round(cores - max(others, 0) / tree.seconds * (set_up.allocation is None)) // job.ranks
    is_bound = set_up.processor_counts(usage.rank) <= max(node.threads_per_core for node in nodes)
    rows = code.rows_under(
        lambda frame: (
            "omp_fn" in frame.symbol
            or "omp_outlined" in frame.symbol
            or (
                _THREADED_BLAS.match(frame.module.name)
                and _LARGE_ROUTINE.search(frame.symbol.lower())
            )
        )
    )
    seconds = tree.activities.computing_in(rows) * is_bound
    if each < 2 or seconds.max() <= 0:
        return
    ranks = listed(usage.rank[seconds >= seconds.max() / 2])
    place = place_of(job, rows & code.computing, ranks)
    found = Diagnosis(
        "idle-cores",
        "Idle cores",
        ranks,
        f"{rank_list(ranks).capitalize()} {agreeing(ranks, 'spends', 'spend')} "
        f"{duration(seconds.max())} "
        f"in threaded code{in_place(job, place)}, but the binding to one core leaves it one "
        "thread, "
        f"while {counted(each - 1, 'core')} for each rank {'is' if each == 2 else 'are'} idle.",
        f"Give each rank {each} cores with {Spelling.of(job).cores_for_each(each)}. "
        f"{OTHER_NUMBER.format('threads')}",
        modelled=True,
        changes=[Change(f"{each} cores for each rank", binding=each, changes_threads=True)],
        charges={"computing": float(seconds.mean()) * (1 - 1 / each)},
    )
    yield located(found, place, stretch_of_rows(job, rows))


def _left_unused(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if job.timing is None or job.set_up.allocation is None or (spent := core_hours(job)) is None:
        return
    usage, cores, idle = job.timing.usage, spent.cores, spent.shares["unused"]
    used = round(cores * (1 - idle))
    memory = sum(node.usable_bytes or 0 for node in job.set_up.nodes.values())
    if idle < _IDLE_SHARE or 0 < memory < usage.peak_resident.clip(0).sum() * cores / used:
        return
    ranks = listed(usage.rank)
    yield Diagnosis(
        "idle-cores",
        "Idle cores",
        ranks,
        f"The batch job has {counted(cores, 'core')}, and its {counted(job.ranks, 'rank')} "
        f"{agreeing(ranks, 'uses', 'use')} {used:,}.",
        f"Start {counted(cores * job.ranks // used, 'rank')} (-n), or ask for only "
        f"{counted(used, 'core')}. {OTHER_NUMBER.format('ranks')}",
        modelled=True,
        charges={"computing": tree.losses["computing"] * idle},
    )
