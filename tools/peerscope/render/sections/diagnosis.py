"""Why the job is slow, and what to do."""

from collections.abc import Iterator

from peerscope.analyse.diagnosis import Diagnosis, diagnose, findings, without_diagnosis
from peerscope.analyse.diagnosis.entry import Code
from peerscope.analyse.loss_tree import loss_tree
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Sentences, known
from peerscope.render.sections import (
    algorithms,
    causes,
    course,
    delays,
    efficiency,
    functions,
    heat_maps,
    last_calls,
    pairs,
    pauses,
    rank_times,
    routines,
    set_up,
    sizes,
    time,
    timeline,
    traffic,
)
from peerscope.render.stacks import frame_json

# Where each cause shows, best first. The report names those sections that it has.
_EVIDENCE: dict[Code, tuple[Section, ...]] = {
    "hang": (last_calls.SECTION, last_calls.STACKS, timeline.SECTION),
    "incomplete": (last_calls.SECTION, set_up.BY_RANK, timeline.SECTION),
    "shared-cores": (rank_times.SECTION, set_up.BY_RANK),
    "too-many-threads": (set_up.SECTION, set_up.BY_RANK),
    "idle-cores": (set_up.SECTION, set_up.BY_RANK),
    "slow-transport": (set_up.SECTION, traffic.SECTION),
    "imbalance": (rank_times.SECTION, functions.BUSIEST, delays.SECTION, efficiency.SECTION),
    "serialisation": (delays.SECTION, rank_times.SECTION, efficiency.SECTION, timeline.SECTION),
    "small-messages": (traffic.SECTION, sizes.SECTION, routines.SECTION),
    "collective-algorithm": (algorithms.SECTION, causes.SECTION),
    "placement": (pairs.SECTION, heat_maps.SECTION),
    "hot-spot": (pairs.SECTION, heat_maps.SECTION),
    "file-io": (set_up.BY_RANK, rank_times.SECTION),
    "wrong-launcher": (set_up.SECTION,),
    "start-up": (rank_times.SECTION,),
    "shut-down": (rank_times.SECTION,),
    "throttled": (rank_times.SECTION, set_up.BY_RANK),
    "serial-phase": (rank_times.SECTION, functions.BUSIEST, course.IN_MPI),
    "sleeping": (pauses.BLOCKED, rank_times.SECTION),
    "system-time": (time.SECTION, functions.SECTION),
    "lock-contention": (functions.SECTION, set_up.BY_RANK),
    "mpi-overhead": (pauses.IN_MPI, time.SECTION),
    "unoptimised": (functions.SECTION,),
    "slow-library": (functions.LIBRARIES, functions.SECTION),
    "interpreter": (functions.SECTION, functions.LIBRARIES),
    "memory-growth": (course.MEMORY, set_up.BY_RANK),
}


def _blocks(job: Job) -> Iterator[Block]:
    if found := diagnose(job):
        evidence = [[section.title for section in _EVIDENCE[one.code]] for one in found]
        yield Sentences(findings(job), "finding", evidence)
    else:
        yield Note(without_diagnosis(job))


def diagnosis_json(one: Diagnosis) -> dict[str, object]:
    return known(
        code=one.code,
        seconds_lost=one.seconds_lost,
        modelled=None if one.seconds_lost is None else one.modelled,
        upper_bound=one.is_upper_bound or None,
        where=one.where and frame_json(one.where),
        from_seconds=one.from_seconds,
        to_seconds=one.to_seconds,
        ranks=list(one.ranks),
        evidence=one.evidence,
        advice=one.advice,
    )


def _json(job: Job) -> dict[str, object]:
    tree = loss_tree(job)
    return known(
        diagnosis=list(map(diagnosis_json, diagnose(job))),
        findings=findings(job),
        verdict=None if diagnose(job) else without_diagnosis(job),
        losses=tree and dict(tree.losses),
    )


SECTION = Section("Diagnosis", _blocks, _json)
