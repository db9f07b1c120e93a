"""Whether a run can stand beside others."""

import numpy as np

from peerscope.model import Job
from peerscope.wording import rank_list


def why_incomplete(job: Job) -> str | None:
    if not job.recorded.all():
        return f"nothing was recorded for {rank_list(np.flatnonzero(~job.recorded))}"
    if not job.completed.all():
        why = "could not store the last counts" if job.launch.has_only_gaps else "did not finish"
        return f"{rank_list(np.flatnonzero(~job.completed))} {why}"
    return None
