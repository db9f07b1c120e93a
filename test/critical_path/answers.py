"""The factors of the manual, worked out from the times that a program with stages.h took itself."""

import numpy as np
import pytest

STAGES = 4
# A missing or a false dependence moves a factor of these programs by 0.1 or more.
TOLERANCE = 0.03


def phases_of(report):
    return {phase["name"]: phase for phase in report["efficiency"]["phases"]}


def work_of(job, phase):
    """Seconds by rank, thread and stage."""
    times = [job.shown(rank)[phase][1:] for rank in range(job.ranks)]
    return np.reshape(times, (job.ranks, -1, STAGES)) / 1e9


def longest_chain(work):
    return work.max(axis=(0, 1)).sum()


def factors(job, phase):
    work = work_of(job, phase)
    useful, chain = work.sum(axis=2), longest_chain(work)
    elapsed = max(chain, *(job.shown(rank)[phase][0] / 1e9 for rank in range(job.ranks)))
    return {
        "load_balance": useful.mean() / useful.max(),
        "serialisation": useful.max() / chain,
        "transfer": chain / elapsed,
        "communication": useful.max() / elapsed,
        "parallel": useful.mean() / elapsed,
    }


def parts(job, phase):
    """POP's MPI and OpenMP factors. A rank is outside MPI while any of its threads works."""
    work, whole = work_of(job, phase), factors(job, phase)
    outside_mpi = work.max(axis=1).sum(axis=1)
    ideal = longest_chain(work)
    mpi = {
        "load_balance": outside_mpi.mean() / outside_mpi.max(),
        "serialisation": outside_mpi.max() / ideal,
        "communication": outside_mpi.max() / ideal * whole["transfer"],
    }
    return {"mpi": mpi, "openmp": {name: whole[name] / part for name, part in mpi.items()}}


def assert_close(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=TOLERANCE)
