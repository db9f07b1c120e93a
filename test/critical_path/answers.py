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
    """MPI's and OpenMP's parts of two of the factors."""
    work = work_of(job, phase)
    useful = work.sum(axis=2)
    busiest, in_one_process = useful.max(axis=1).mean(), work.max(axis=1).sum(axis=1).max()
    return {
        "mpi": {
            "load_balance": busiest / useful.max(),
            "serialisation": in_one_process / longest_chain(work),
        },
        "openmp": {
            "load_balance": useful.mean() / busiest,
            "serialisation": useful.max() / in_one_process,
        },
    }


def assert_close(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=TOLERANCE)
