"""Whichever path a call takes, it gives the same result and the same profile."""

import pytest

MODES = ["--profile", "--call-sites", "--trace", "--critical-path", "--all"]


def calls(report):
    return {one["name"]: (one["calls"], one["bytes"]) for one in report["routines"]}


@pytest.mark.parametrize("mode", MODES)
def test_results_and_counts_are_the_same_in_every_mode(profiled, mode):
    report = profiled("results", options=[mode]).report()
    expected = {"MPI_Send": (6, 24), "MPI_Recv": (6, 24), "MPI_Wtime": (12, 0)}
    assert calls(report).items() >= expected.items()
    assert not any("did not arrive" in caveat for caveat in report["caveats"])


def test_a_handle_that_is_given_out_again_has_its_new_members(profiled):
    log = profiled("results", options=["--log-calls", "MPI_Send"]).report()["call_log"]
    assert [(one["tag"], one["peer"]) for one in log["calls"]] == [(tag, 1) for tag in range(6)]


@pytest.mark.parametrize("mode", ["--trace", "--critical-path"])
def test_calls_left_by_longjmp_cost_only_a_caveat(profiled, mode):
    report = profiled("results", args=["leave"], options=[mode]).report()
    assert calls(report)["MPI_Send"] == (6, 24)
    caveats = " ".join(report["caveats"])
    assert "exception or longjmp" in caveats
    assert "did not arrive" not in caveats
