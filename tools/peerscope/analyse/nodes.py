"""Which nodes are slow or keep failing: what one job shows of that, and what many prove.

docs/site.md has the method.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import expm1, sqrt
from typing import NamedTuple

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis import diagnose
from peerscope.analyse.loss_tree import NOTABLE_SECONDS
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Floats, float_sums
from peerscope.model.site import NodeOfJob, SuspectNode
from peerscope.model.stacks import StackState

_MOST_FUNCTIONS = 8
# A node with more than this many times the usual time in a function, or less, has other work.
_OTHER_WORK = 2.5
_LEAST_SLOWNESS = 0.05
_FEWEST_JOBS, _FEWEST_FAILURES = 4, 3
# Of naming any healthy node, for each of the two signs.
_RISK = 0.01
# A node's few jobs may agree by chance, so the spread of all nodes counts as so many more.
_POOLED_JOBS = 12


def nodes_of(job: Job, core_hours: float) -> list[NodeOfJob]:
    """The node of rank 0 is left out: it has more to do, and reports the errors."""
    if not job.nodes or job.node_of_rank.min() < 0:
        return []
    count, first = len(job.nodes), int(job.node_of_rank[0])
    hours = np.bincount(job.node_of_rank, minlength=count) * core_hours / job.ranks
    slowness, others = np.full(count, np.nan), np.arange(count) != first
    if count > 2:
        slowness[others] = _slowness(_seconds_by_function(job)[others])
    failed = {
        int(node)
        for one in diagnose(job)
        if one.code in ("hang", "incomplete")
        for node in job.node_of_rank[list(one.ranks)]
    }
    failed = failed if len(failed) <= count / 2 and first not in failed else set()
    return [
        NodeOfJob(name, float(hours[at]), None, False, 0.0)
        if at == first
        else NodeOfJob(
            name,
            float(hours[at]),
            None if np.isnan(slowness[at]) else float(slowness[at]),
            at in failed,
            len(failed) / (count - 1),
        )
        for at, name in enumerate(job.nodes)
    ]


def _medians_of_others(values: Floats) -> Floats:
    """For each row, by column."""
    ordered, place = np.sort(values, axis=0), values.argsort(axis=0).argsort(axis=0)
    middles = ((len(values) - 2) // 2, (len(values) - 1) // 2)
    low, high = (np.where(place <= at, ordered[at + 1], ordered[at]) for at in middles)
    medians: Floats = (low + high) / 2
    return medians


def _slowness(seconds: Floats) -> Floats:
    """The logarithm of each node's time over its peers', in the functions that both run."""
    usual = _medians_of_others(seconds)
    is_shared = (seconds <= _OTHER_WORK * usual) & (usual <= _OTHER_WORK * seconds)
    own, theirs = ((one * is_shared).sum(axis=1) for one in (seconds, usual))
    is_enough = theirs >= np.maximum(usual.sum(axis=1) / 2, NOTABLE_SECONDS)
    found: Floats = np.log(np.divide(own, theirs, out=np.full(len(own), np.nan), where=is_enough))
    return found


def _seconds_by_function(job: Job) -> Floats:
    """Of each node's mean rank. Without all ranks' stacks, all computing is one function."""
    count, code, breakdown = len(job.nodes), code_of(job), breakdown_of(job)
    if breakdown is None:
        return np.zeros((count, 1))
    if code is not None and code.stacks.has_running_code and code.stacks.stand_in is None:
        rows = code.computing & ~code.has_state(StackState.OTHER_THREAD)
        ranks, rank, time = code.stacks.ranks.rank, code.times.rank[rows], code.seconds[rows]
        function = code.function[code.times.stack[rows]]
        chief = np.argsort(-float_sums(function, time, 1))[:_MOST_FUNCTIONS]
        column = np.full(function.max(initial=0) + 1, _MOST_FUNCTIONS)
        column[chief] = np.arange(len(chief))
        function = column[function]
    else:
        ranks = rank = breakdown.ranks
        time, function = breakdown.of("computing"), np.zeros(len(rank), np.int64)
    width = _MOST_FUNCTIONS + 1
    cell = job.node_of_rank[rank].astype(np.int64) * width + function
    sums = float_sums(cell, time, count * width).reshape(count, width)
    means: Floats = sums / np.bincount(job.node_of_rank[ranks], minlength=count).clip(1)[:, None]
    return means


class Sums(NamedTuple):
    """Of one user's jobs on one node."""

    node: str
    jobs: int
    core_hours: float
    compared: int
    slowness: float
    squares: float
    failures: int
    chance: float  # how many failures would fall on it by chance


def suspects(rows: Sequence[Sums]) -> list[SuspectNode]:
    """`rows` are in the order of their nodes. The worst comes first."""
    nodes = [list(users) for _, users in groupby(rows, lambda one: one.node)]
    wholes = list(map(_added, nodes))
    spreads = [_deviations(one) / (one.compared - 1) for one in wholes if one.compared > 1]
    pooled = float(np.mean(spreads)) if spreads else 0.0
    found = _suspects(nodes, wholes, pooled, _RISK / max(len(nodes), 1))
    return sorted(found, key=lambda one: (-one.lost_core_hours, -one.failures, one.name))


def _suspects(
    nodes: Sequence[Sequence[Sums]], wholes: Sequence[Sums], pooled: float, risk: float
) -> Iterator[SuspectNode]:
    from scipy.special import pdtrc, stdtr

    for users, whole in zip(nodes, wholes, strict=True):
        mean = whole.slowness / max(whole.compared, 1)
        freedom = whole.compared - 1 + _POOLED_JOBS
        spread = (_deviations(whole) + _POOLED_JOBS * pooled) / freedom
        error = max(sqrt(spread / max(whole.compared, 1)), 1e-6)
        # It must also show without the user who has seen most of it.
        rest = _added(sorted(users, key=lambda one: one.slowness)[:-1])
        is_slow = (
            whole.compared >= _FEWEST_JOBS
            and mean >= _LEAST_SLOWNESS
            and stdtr(freedom, -mean / error) < risk
            and rest.slowness > rest.compared * mean / 2
        )
        fails = (
            whole.failures >= _FEWEST_FAILURES
            and sum(one.failures > 0 for one in users) > 1
            and pdtrc(whole.failures - 1, whole.chance) < risk
        )
        if is_slow or fails:
            yield SuspectNode(
                whole.node,
                bool(is_slow),
                bool(fails),
                whole.jobs,
                len(users),
                whole.core_hours,
                whole.compared,
                expm1(mean),
                2 * error * (1 + expm1(mean)),
                -expm1(-mean) * whole.core_hours * is_slow,
                whole.failures,
            )


def _added(rows: Iterable[Sums]) -> Sums:
    names, *columns = zip(Sums("", 0, 0, 0, 0, 0, 0, 0), *rows, strict=True)
    return Sums._make([names[-1], *map(sum, columns)])


def _deviations(sums: Sums) -> float:
    return max(sums.squares - sums.slowness**2 / max(sums.compared, 1), 0)
