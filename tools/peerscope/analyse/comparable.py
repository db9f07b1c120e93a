"""Whether a run can stand beside others."""

import numpy as np

from peerscope.model import Job
from peerscope.wording import rank_list


def why_incomplete(job: Job) -> str | None:
    if not job.recorded.all():
        return f"nothing was recorded for {rank_list(np.flatnonzero(~job.recorded))}"
    if not job.completed.all():
        return f"{rank_list(np.flatnonzero(~job.completed))} did not finish"
    return None
