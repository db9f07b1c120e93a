"""Waiting for a processor is no useful time."""

import os
from pathlib import Path

import pytest

WORK = 0.3
ON_ONE_CORE = ["taskset", "-c", min(os.sched_getaffinity(0))]


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel hides it")
@pytest.mark.parametrize("steps", [3, 100])
def test_two_ranks_on_one_core_are_at_most_half_efficient(measure, steps):
    report = measure("busy", 2, [steps], wrapper=ON_ONE_CORE).report()
    whole = report["efficiency"]
    assert whole["mean_useful_seconds"] == pytest.approx(WORK, rel=0.2)
    assert whole["parallel"] < 0.6
    assert whole["processor_wait_seconds"] > 0.8 * WORK
    assert whole["processor_wait_at_work_seconds"] <= whole["processor_wait_seconds"]
    assert "synchronise less" not in " ".join(report["findings"])


def test_a_figure_that_the_kernel_hides_is_absent(measure):
    job = measure("busy", 1, [1], flags=["-DHIDING", "-rdynamic"])
    assert not [key for key in job.report()["efficiency"] if key.startswith("processor_wait")]
    assert "Waiting for a processor was not measured" in job.cli("report", "--format", "html")
