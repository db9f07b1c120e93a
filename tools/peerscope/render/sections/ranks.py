"""Where each rank ran, and whether it finished."""

from peerscope.model import Job
from peerscope.model.tables import UNKNOWN
from peerscope.render.blocks import Section


def _json(job: Job) -> dict[str, object]:
    ranks = []
    for rank, node in enumerate(job.node_of_rank.tolist()):
        where = {} if node == UNKNOWN else {"node": job.nodes[node]}
        ranks.append({"rank": rank, **where, "completed": bool(job.completed[rank])})
    return {"ranks": ranks}


SECTION = Section("Ranks", json=_json)
