"""Seeded random programs, whose true traffic the test works out for itself.

PEERSCOPE_TEST_SEEDS=N tries N seeds instead of the usual few.
"""

import os

import pytest

from support.claims import assert_exact, assert_same_results
from support.random_programs import random_scenario

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(int(os.environ.get("PEERSCOPE_TEST_SEEDS", "6"))))
def test_a_random_program_is_counted_exactly_and_left_unharmed(run, seed):
    scenario = random_scenario(seed, ranks=2 + seed % 5, steps=400)
    args = ["multiple"] * (seed % 2)
    job = run(scenario, args=args, prof=True)
    assert_exact(job, scenario)
    assert_same_results(job, run(scenario, args=args, via=None))


def test_the_command_line_agrees_with_a_random_program(run):
    scenario = random_scenario(seed=2, ranks=4, steps=400)
    job = run(scenario)
    report = job.report()
    for kind in ("user", "collective"):
        assert job.matrix(kind) == scenario.traffic(kind)
        assert report["traffic"][kind] == scenario.traffic(kind).total._asdict()
    assert job.matrix("internal") == job.traffic("internal")
    assert report["traffic"]["rma"]["bytes"] == scenario.traffic("rma").total.bytes
    by_cause = {
        row["cause"]: (row["bytes"], row["messages"]) for row in report["internal_by_cause"]
    }
    assert by_cause == job.launch.by_cause()
    listed = {row["name"]: row["traffic"]["user"] for row in report["communicators"]}
    for name in scenario.comms:
        if sent := scenario.traffic("user", name):
            assert listed[name] == sent.total._asdict()
