"""Why the job is slow, and what to do."""

from collections.abc import Iterator

from peerscope.analyse.diagnosis import Diagnosis, diagnose, findings, without_diagnosis
from peerscope.analyse.diagnosis.entry import Code
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Sentences, known
from peerscope.render.sections import (
    causes,
    course,
    delays,
    efficiency,
    heat_maps,
    last_calls,
    pairs,
    rank_times,
    routines,
    set_up,
    sizes,
    time,
    timeline,
    traffic,
)

# Where each cause shows, best first. The report names those sections that it has.
_EVIDENCE: dict[Code, tuple[Section, ...]] = {
    "hang": (last_calls.SECTION, timeline.SECTION),
    "incomplete": (last_calls.SECTION, set_up.BY_RANK, timeline.SECTION),
    "shared-cores": (rank_times.SECTION, set_up.BY_RANK),
    "too-many-threads": (set_up.SECTION, set_up.BY_RANK),
    "idle-cores": (set_up.SECTION, set_up.BY_RANK),
    "slow-transport": (set_up.SECTION, traffic.SECTION),
    "imbalance": (rank_times.SECTION, delays.SECTION, efficiency.SECTION),
    "serialisation": (delays.SECTION, rank_times.SECTION, efficiency.SECTION, timeline.SECTION),
    "small-messages": (traffic.SECTION, sizes.SECTION, routines.SECTION),
    "collective-algorithm": (causes.SECTION, time.SECTION),
    "placement": (pairs.SECTION, heat_maps.SECTION),
    "hot-spot": (pairs.SECTION, heat_maps.SECTION),
    "file-io": (set_up.BY_RANK, rank_times.SECTION),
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
        ranks=list(one.ranks),
        evidence=one.evidence,
        advice=one.advice,
    )


def _json(job: Job) -> dict[str, object]:
    return {"diagnosis": list(map(diagnosis_json, diagnose(job))), "findings": findings(job)}


SECTION = Section("Diagnosis", _blocks, _json)
