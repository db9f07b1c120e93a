"""Where each rank ran, and whether it finished."""

from peerscope.model import Job
from peerscope.model.tables import UNKNOWN
from peerscope.render.blocks import Section, known
from peerscope.render.calls import call_json


def _json(job: Job) -> dict[str, object]:
    ranks: list[dict[str, object]] = []
    for rank, node in enumerate(job.node_of_rank.tolist()):
        where = {} if node == UNKNOWN else {"node": job.nodes[node]}
        ranks.append({"rank": rank, **where, "completed": bool(job.completed[rank])})
        if seen := job.unfinished.get(rank):
            ranks[-1] |= known(process=seen.process, last_call=seen.call and call_json(seen.call))
    return {"ranks": ranks}


SECTION = Section("Ranks", json=_json)
