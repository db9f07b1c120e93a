"""The changes of set-up that are worth trying on a job."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from peerscope.analyse.algorithms import chief
from peerscope.analyse.diagnosis import diagnose
from peerscope.analyse.diagnosis.algorithms import LEAN, RULES_FILE, UNSET, parameter_of
from peerscope.analyse.loss_tree import NOTABLE_SECONDS, NOTABLE_SHARE, loss_tree
from peerscope.model import Job
from peerscope.model.change import Change, Rule
from peerscope.model.parameters import DYNAMIC_RULES, OFF, is_dynamic_rule
from peerscope.wording import size

_LARGE_BYTES = 2**14
_SEGMENTS = (2**16, 2**13)
# For these, all ranks give coll/tuned the same size, so that a rule may depend on it.
_SAME_SIZE = ("MPI_Allreduce", "MPI_Bcast", "MPI_Reduce")
# Beside those that the diagnosis advises. test/harm/test_cures.py runs them all.
FOR_ALL_ARGUMENTS = {
    "MPI_Bcast": {6: "binomial"},
    "MPI_Allreduce": {3: "recursive_doubling"},
    "MPI_Allgather": {2: "bruck"},
    "MPI_Alltoall": {1: "linear"},
    "MPI_Alltoallv": {1: "basic_linear", 2: "pairwise"},
}
# These need operations that commute; a broadcast needs elements that divide a segment.
FOR_PLAIN_ARGUMENTS = {
    "MPI_Bcast": {3: "pipeline", 5: "binary_tree"},
    "MPI_Allreduce": {4: "ring"},
    "MPI_Reduce": {3: "pipeline", 4: "binary"},
    "MPI_Reduce_scatter": {3: "ring"},
}
_SEGMENTED = ("MPI_Bcast", "MPI_Reduce")


@dataclass(frozen=True)
class Cure:
    topic: str  # cures of one topic replace each other
    change: Change
    promise: float  # in seconds


def cures_for(job: Job) -> list[Cure]:
    """The most promising first. Each is for the job as it was started."""
    if (tree := loss_tree(job)) is None:
        return []
    found = [
        Cure(one.code, change, (one.seconds_lost or tree.seconds) / place)
        for one in diagnose(job)
        for place, change in enumerate(one.changes, 1)
    ]
    # Time in a collective may also be waiting for a rank's work, which no algorithm shortens.
    moving = tree.seconds - float(tree.breakdown.useful.max())
    for routine in dict.fromkeys(one.routine for one in job.algorithms.served):
        seconds = sum(one.seconds for one in job.algorithms.served if one.routine == routine)
        if (seconds := min(seconds, moving)) >= max(NOTABLE_SECONDS, NOTABLE_SHARE * tree.seconds):
            changes = _for_collective(job, routine)
            found += [Cure(routine, one, seconds / place) for place, one in enumerate(changes, 2)]
    return sorted(found, key=lambda cure: -cure.promise)


def _reduces(routine: str) -> bool:
    return routine in LEAN and LEAN[routine].reduces


def _for_collective(job: Job, routine: str) -> Iterator[Change]:
    served, parameters = chief(job.algorithms.served, routine), job.set_up.parameters
    if served is None or served.component not in ("tuned", "han", "basic"):
        return
    is_on = parameters.get(DYNAMIC_RULES, "0").lower() not in OFF
    has_file = is_on and parameters.get(RULES_FILE, "") not in UNSET
    # The user's rules for reductions go with their file.
    rounds = _reduces(routine) or (
        has_file and any(_reduces(o.routine) for o in job.algorithms.served)
    )
    if has_file:
        yield Change("without the rules file", {RULES_FILE: ""}, changes_rounding=rounds)
    if is_on and parameters.get(name := parameter_of(routine), "") not in UNSET:
        yield Change(
            f"{routine} as Open MPI chooses", {name: "0"}, changes_rounding=_reduces(routine)
        )
    if served.component == "basic":
        return
    own = [one for one in job.algorithms.served if one.routine == routine]
    if (
        most := max(own, key=lambda one: one.seconds).max_bytes
    ) is not None and most < _LARGE_BYTES:
        return
    # Switching the rules on would wake these, and they need not be safe.
    dormant = {
        name: "0"
        for name, value in parameters.items()
        if not is_on and is_dynamic_rule(name) and name != RULES_FILE and value not in UNSET
    }
    for rule, name in _rules(job, routine, most or _LARGE_BYTES):
        if rule.segment_bytes or name != served.algorithm:
            segments = f" in segments of {size(rule.segment_bytes)}" * bool(rule.segment_bytes)
            rule = replace(rule, from_bytes=_LARGE_BYTES * (routine in _SAME_SIZE))
            change = Change(f"{routine} by {name}{segments}", dormant, rules={routine: rule})
            yield replace(change, changes_rounding=rounds)


def _rules(job: Job, routine: str, most_bytes: int) -> Iterator[tuple[Rule, str]]:
    used = job.algorithms
    is_plain = not (used.has_odd_elements if routine == "MPI_Bcast" else used.has_ordered_operation)
    plain: Mapping[int, str] = FOR_PLAIN_ARGUMENTS.get(routine, {}) if is_plain else {}
    segments = [one for one in _SEGMENTS if 4 * one <= most_bytes] if routine in _SEGMENTED else [0]
    first = [(Rule(number, one), name) for one in segments[:1] for number, name in plain.items()]
    always = {
        **(LEAN[routine].names if routine in LEAN else {}),
        **FOR_ALL_ARGUMENTS.get(routine, {}),
    }
    yield from first
    yield from ((Rule(number), name) for number, name in always.items())
    yield from ((Rule(number, one), name) for one in segments[1:] for number, name in plain.items())
