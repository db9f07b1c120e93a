"""Why the job is slow, and what to do."""

from collections.abc import Iterator

from peerscope.analyse.diagnosis import Diagnosis, diagnose, findings, without_diagnosis
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Sentences, known


def _blocks(job: Job) -> Iterator[Block]:
    found = findings(job)
    yield Sentences(found, "finding") if found else Note(without_diagnosis(job))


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
