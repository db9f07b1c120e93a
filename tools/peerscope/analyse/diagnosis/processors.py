"""Too few processors for the ranks or their threads."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.entry import Charges, Diagnosis, listed
from peerscope.analyse.diagnosis.places import located, stretch_of_use
from peerscope.analyse.diagnosis.spelling import OTHER_NUMBER, Spelling
from peerscope.analyse.loss_tree import NOTABLE_SECONDS, NOTABLE_SHARE, LossTree
from peerscope.model import Job
from peerscope.model.arrays import Ints, Mask, compact
from peerscope.model.change import Change
from peerscope.model.set_up import processors_in
from peerscope.model.stacks import StackState
from peerscope.model.timing import HIDDEN, Timing
from peerscope.wording import counted, percent, rank_list

_VARIABLE_OF_LIBRARY = {
    "libopenblas": "OPENBLAS_NUM_THREADS",
    "libscipy_openblas": "OPENBLAS_NUM_THREADS",
    "libmkl": "MKL_NUM_THREADS",
}
_BIND = Change("a core for each rank", binding=1)
_UNBIND = Change("no binding", binding="none", changes_threads=True)
# A group that has used this much of its quota has been held to it.
_QUOTA_USED = 0.8


def _sharers(job: Job, ranks: Ints) -> Ints:
    """How many ranks have the very processors of each, itself included."""
    lists = job.set_up.processors
    node = job.node_of_rank[ranks].astype(np.int64) + 1
    place = compact(node * (len(lists.distinct) + 1) + lists.positions(ranks) + 1)[1]
    counts: Ints = np.bincount(place)[place]
    return counts


def _where(job: Job, rank: int) -> str:
    processors = job.set_up.processors.get(rank, "")
    name = "CPU" if processors.isdecimal() else "CPUs"
    return f"{name} {processors} of {job.nodes[job.node_of_rank[rank]]}"


def _threads(timing: Timing) -> Ints:
    """The most that were busy at once. Some work only in bursts."""
    usage, samples = timing.usage, timing.samples
    if samples is None or len(samples.processes) != len(usage):
        return usage.busy_threads
    threads: Ints = np.maximum(samples.processes.most_threads, usage.busy_threads)
    return threads


def _crowd_themselves(job: Job) -> Mask | None:
    """Which ranks have more threads than processors, so that they take them from each other."""
    if job.timing is None:
        return None
    usage = job.timing.usage
    each = job.set_up.processor_counts(usage.rank) // _sharers(job, usage.rank)
    of_others = usage.processor - usage.main_processor + usage.queued - usage.main_queued
    guilty: Mask = (
        (each > 0) & (_threads(job.timing) > each) & (usage.observed > NOTABLE_SECONDS * 1e9)
    )
    guilty &= np.minimum(usage.queued, of_others) >= 2 * NOTABLE_SHARE * usage.observed
    return guilty if guilty.any() and not _held_to_quota(job) else None


def too_many_threads(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    """The cost is unknown: threads that spin cannot always be told from working ones."""
    if job.timing is None or (guilty := _crowd_themselves(job)) is None:
        return
    usage, spell = job.timing.usage, Spelling.of(job)
    row = int(np.where(guilty, usage.queued, HIDDEN).argmax())
    ranks, rank = listed(usage.rank[guilty]), int(usage.rank[row])
    threads, sharers = int(_threads(job.timing)[row]), int(_sharers(job, usage.rank)[row])
    each = int(job.set_up.processor_counts(usage.rank)[row]) // sharers
    shared = f", which {counted(sharers, 'rank')} share" if sharers > 1 else ""
    evidence = (
        f"Rank {rank} has {threads} busy threads on {_where(job, rank)}{shared}, and on average "
        f"{usage.queued[row] / usage.observed[row]:.1f} of them wait for a processor."
    )
    if others := len(ranks) - 1:
        evidence += f" It is the same for {counted(others, 'other rank')}."
    variable = _variable_of_threads(job)
    changes = []
    if variable is None or job.set_up.environment.get(variable) == str(each):
        advice = f"Let the program start {counted(each, 'thread')} in each rank"
    else:
        advice = f"Use {spell.variables({variable: each})}"
        changes.append(
            Change(f"{variable}={each}", {}, {variable: str(each)}, changes_threads=True)
        )
    node = job.set_up.nodes.get(job.nodes[job.node_of_rank[rank]])
    if (
        node is None
        or threads * (job.node_of_rank == job.node_of_rank[rank]).sum() <= node.usable_cores
    ):
        advice += f", or give each rank {threads} cores with {spell.cores_for_each(threads)}"
        changes.append(Change(f"{threads} cores for each rank", binding=threads))
    advice += f". {OTHER_NUMBER.format('threads')}"
    yield Diagnosis(
        "too-many-threads", "Too many threads", ranks, evidence, advice, changes=changes
    )


def _variable_of_threads(job: Job) -> str | None:
    """By the library that started them. None if the program did itself."""
    code = code_of(job)
    if code is None or not (rows := code.has_state(StackState.OTHER_THREAD)).any():
        named = [
            name
            for name in _VARIABLE_OF_LIBRARY.values()
            if job.set_up.environment.get(name, "1") != "1"
        ]
        return next(iter(named), "OMP_NUM_THREADS")
    # OpenMP's runtime comes first: a BLAS may be built on it.
    for start, variable in {
        "libgomp": "OMP_NUM_THREADS",
        "libomp": "OMP_NUM_THREADS",
        "libiomp": "OMP_NUM_THREADS",
        **_VARIABLE_OF_LIBRARY,
    }.items():
        under = code.rows_under(lambda frame: frame.module.name.startswith(start))  # noqa: B023
        if 3 * code.times.time[rows & under].sum() > code.times.time[rows].sum():
            return variable
    return None


def _held_to_quota(job: Job) -> list[int]:
    """The ranks of the groups that have used all of a quota that is too small for them."""
    if job.timing is None or not job.set_up.quotas:
        return []
    usage = job.timing.usage
    groups: dict[tuple[int, float, str], list[int]] = {}
    for row, rank in enumerate(usage.rank.tolist()):
        if quota := job.set_up.quotas.get(rank):
            groups.setdefault((job.node_of_rank[rank], *quota), []).append(row)
    return listed(
        usage.rank[row]
        for (_, cores, _), rows in groups.items()
        if _QUOTA_USED * cores <= (usage.processor[rows] / usage.observed[rows].clip(1)).sum()
        and cores < usage.busy_threads[rows].clip(1).sum()
        for row in rows
    )


def quota(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if not (ranks := _held_to_quota(job)):
        return
    cores = job.set_up.quotas[ranks[0]][0]
    yield Diagnosis(
        "throttled",
        "CPU quota",
        ranks,
        f"A cgroup holds {rank_list(ranks)} to the time of {cores:g} core{'s' * (cores != 1)}"
        f"{' on each node' * (len(job.nodes) > 1)}, and all of that is used.",
        "Raise the quota (cpu.max, systemd's CPUQuota, or the container's --cpus), or start no "
        "more ranks and threads than it pays for.",
        charges={"processors": tree.losses["processors"], "stopped": tree.losses["stopped"]},
    )


def shared_cores(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    breakdown, queued = tree.breakdown, tree.breakdown.of("processor_wait")
    if (guilty := _crowd_themselves(job)) is not None:
        queued = queued * ~guilty
    if not (waiting := queued >= NOTABLE_SHARE * tree.seconds).any():
        return
    row = int(queued.argmax())
    evidence, advice, changes = _crowd(job, int(breakdown.ranks[row]))
    share = percent(queued[row], breakdown.elapsed[row])
    ranks = listed(breakdown.ranks[waiting & (queued >= queued.max() / 3)])
    evidence += f", and rank {breakdown.ranks[row]} waited for a processor {share} of the time."
    charges: Charges = {"processors": tree.losses["processors"]}
    found = Diagnosis(
        "shared-cores", "Shared cores", ranks, evidence, advice, changes=changes, charges=charges
    )
    yield located(found, None, stretch_of_use(job, tree, ranks, "processor_wait"))


def _crowd(job: Job, rank: int) -> tuple[str, str, list[Change]]:
    """Who took a rank's processors, and the cure."""
    spell = Spelling.of(job)
    if rank not in job.set_up.processors:
        return (
            "More threads were ready than there were processors",
            f"Run no more ranks and threads than cores, bind them ({spell.bind}, OMP_PROC_BIND), "
            f"and look for other busy processes with top. {OTHER_NUMBER.format('them')}",
            [_BIND],
        )
    lists, name = job.set_up.processors, job.nodes[job.node_of_rank[rank]]
    own = processors_in(lists.get(rank, ""))
    on_node = np.flatnonzero(job.node_of_rank == job.node_of_rank[rank]).tolist()
    sets = {other: processors_in(lists.get(other, "")) for other in on_node}
    rivals = [other for other in on_node if sets[other] & own]
    theirs = own.union(*(sets[other] for other in rivals))
    node = job.set_up.nodes.get(name)
    has = (node.usable_processors if node else 0) or len(theirs)
    if len(on_node) > has:
        return (
            f"{len(on_node):,} ranks run on the {counted(has, 'processor')} that the job has of "
            f"{name}",
            f"Ask for more cores, or run at most {counted(has, 'rank')} on that node. "
            + OTHER_NUMBER.format("ranks"),
            [],
        )
    if len(rivals) > len(theirs):
        drop = "taskset, or map of CPUs" if spell.is_srun else "taskset, --cpu-set or rankfile"
        bind = "" if "--bind-to core" in (job.launch.command or "") else f", with {spell.bind}"
        return (
            f"{rank_list(rivals).capitalize()} are {'both' if len(rivals) == 2 else 'all'} bound "
            f"to {_where(job, rank)}",
            f"Give each its own core{bind}: drop any {drop} that puts them together.",
            [_BIND, _UNBIND],
        )
    if node and node.busy_seconds is not None and job.timing is not None and len(own) < has:
        idle = (node.processors or 0) - node.busy_seconds * 1e9 / job.timing.usage.elapsed.max()
        if idle >= len(rivals) / 2:
            return (
                f"Rank {rank} is bound to {_where(job, rank)}, which another process used too, "
                f"while {counted(round(idle), 'processor')} stood idle",
                f"Let it move there with {spell.unbind}. Jobs that are started side by side all "
                "bind to the first cores.",
                [_UNBIND],
            )
    if len(rivals) > 1 and (node is None or node.busy_seconds is None):
        return (
            f"{rank_list(rivals).capitalize()} are not kept apart on {_where(job, rank)}, where "
            "another process may run too",
            f"Use {spell.bind}, and look for other busy processes with top on {name}.",
            [_BIND],
        )
    alone = ", or ask for the node alone (with Slurm, --exclusive)" * bool(job.launch.batch_id)
    return (
        f"Another process used {_where(job, rank)}",
        f"Find it with top on {name}, and move or end it{alone}.",
        [],
    )
