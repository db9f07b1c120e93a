"""Traffic by phase."""

from collections.abc import Iterator

from peerscope.analyse.summary import traffic
from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Table, amount_cells, amounts_json
from peerscope.render.sections import phase_times


def _blocks(job: Job) -> Iterator[Block]:
    if job.phases:
        rows = [[name, *amount_cells(traffic(job, name))] for name in job.phases]
        yield Table(["name", *job.kinds], rows)


def _json(job: Job) -> dict[str, object]:
    phases: dict[str, dict[str, object]] = {
        name: {"name": name, "traffic": amounts_json(traffic(job, name))} for name in job.phases
    }
    for name, entry in phase_times.entries(job).items():
        phases.setdefault(name, {}).update(entry)
    return {"phases": list(phases.values())} if job.folder else {}


SECTION = Section("Phases", _blocks, _json)
