"""Where each rank ran, and whether it finished."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.model.arrays import rows_of
from peerscope.model.tables import UNKNOWN
from peerscope.render.blocks import Section, known
from peerscope.render.calls import call_json


def _entries(job: Job) -> Iterator[dict[str, object]]:
    for rank, (node, completed) in enumerate(rows_of(job.node_of_rank, job.completed)):
        where = {} if node == UNKNOWN else {"node": job.nodes[node]}
        entry = {"rank": rank, **where, "completed": completed}
        if seen := job.unfinished.get(rank):
            entry |= known(process=seen.process, last_call=seen.call and call_json(seen.call))
        yield entry


SECTION = Section("Ranks", json=lambda job: {"ranks": _entries(job)})
