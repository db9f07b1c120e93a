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
    amounts = {name: {"traffic": amounts_json(traffic(job, name))} for name in job.phases}
    times = phase_times.json_by_name(job)
    phases = [{"name": n, **amounts.get(n, {}), **times.get(n, {})} for n in {**amounts, **times}]
    return {"phases": phases} if job.folder else {}


SECTION = Section("Phases", _blocks, _json)
