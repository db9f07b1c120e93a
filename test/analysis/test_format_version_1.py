"""A run folder that the components wrote in format version 1. It must stay readable as it is.

Its job, on 4 ranks: ten times a ring of 1000 doubles, as the phase "ring"; a Gather of 10 doubles
to rank 1; a Scan of one; an Allreduce of 100 on the even and on the odd ranks, in communicators
named "half" that are then freed; and a Get of 25 doubles by rank 0 from rank 3.
"""

from pathlib import Path

import numpy as np

import peerscope

RUN = Path(__file__).parent / "data" / "version-1"


def test_its_matrices_are_those_of_the_program():
    job = peerscope.load(RUN)
    ring = 80_000 * np.roll(np.eye(4, dtype=int), 1, axis=1)
    gather = 80 * np.outer([1, 0, 1, 1], [0, 1, 0, 0])
    scan = 8 * np.triu(np.ones((4, 4), int), 1)
    allreduce = 800 * np.roll(np.eye(4, dtype=int), 2, axis=1)
    get = 200 * np.outer([0, 0, 0, 1], [1, 0, 0, 0])
    assert (job.matrix("user").toarray() == ring).all()
    assert (job.matrix("user", phase="ring").toarray() == ring).all()
    assert (job.matrix("collective").toarray() == gather + scan + allreduce).all()
    assert (job.matrix("internal", comm="half").toarray() == allreduce).all()
    assert (job.matrix("rma").toarray() == get).all()


def test_its_report_describes_the_job(report):
    found = report(RUN)
    assert found["job"]["command"] == "mpirun --oversubscribe -n 4 ./app"
    assert found["ranks"] == [{"rank": r, "node": "node1", "completed": True} for r in range(4)]
    assert {one["name"]: one["freed"] for one in found["communicators"]}["half"]
    assert found["message_sizes"]["user"] == [
        {"min_bytes": 4096, "max_bytes": 8191, "messages": 40}
    ]
    assert found["caveats"] == found["findings"] == []
