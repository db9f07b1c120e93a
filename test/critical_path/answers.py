"""Known answers for programs that sleep in units of 100 ms."""

import pytest

UNIT = 0.1


def phases_of(report):
    return {phase["name"]: phase for phase in report["efficiency"]["phases"]}


def close_to(expected, job, phase):
    """Within 0.03, and more by as much as a busy machine has let the program oversleep."""
    overslept = sum(job.shown(rank)[phase][1] for rank in range(job.ranks)) / 1e9
    return pytest.approx(expected, abs=0.03 + overslept / UNIT)


def check_factors(job, report, phase, load_balance, serialisation, units):
    """`units` is the length of the critical path. Transfer goes by the program's own clock."""
    found = phases_of(report)[phase]
    elapsed = max(job.shown(rank)[phase][0] for rank in range(job.ranks)) / 1e9
    transfer = units * UNIT / elapsed
    expected = {
        "load_balance": load_balance,
        "serialisation": serialisation,
        "transfer": transfer,
        "communication": serialisation * transfer,
        "parallel": load_balance * serialisation * transfer,
    }
    assert {name: found[name] for name in expected} == close_to(expected, job, phase)
