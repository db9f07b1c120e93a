"""format-1 is a copy of the run folder of programs/stages.c, made while the job was running."""

from pathlib import Path

import peerscope
from peerscope.analyse.over_time import intervals

RUN = Path(__file__).with_name("format-1")


def test_live_and_history_files_of_format_1_stay_readable():
    job = peerscope.load(RUN)
    assert job.matrix().toarray().tolist() == [[0, 1000], [50, 0]]
    assert job.total(phase="first").bytes == 1000
    assert [one.sent["user"].bytes for one in intervals(job)] == [1000, 0, 50, 0]
    calls = [(seen.call.routine, seen.call.communicator) for seen in job.unfinished.values()]
    assert calls == [("MPI_Barrier", "MPI_COMM_WORLD")] * 2
