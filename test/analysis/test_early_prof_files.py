"""Up to Open MPI 3.0, all traffic stood on I lines, at first in files named PREFIX_RANK.prof."""

from pathlib import Path

import pytest

from peerscope.compat.scripts import aggregate_profile


def line(rank, phase):
    return f"I\t{rank}\t{(rank + 1) % 3}\t{100 * phase} bytes\t2 msgs sent\n"


@pytest.fixture
def phases(cli):
    for phase in (1, 2):
        for rank in range(3):
            Path(f"step_{phase}_{rank}.prof").write_text(line(rank, phase))


def test_they_are_read_by_prefix_and_claim_no_user_traffic(phases, report):
    found = report("step_2")
    assert found["traffic"] == {"internal": {"bytes": 600, "messages": 6}}
    [caveat] = found["caveats"]
    assert "only I lines" in caveat


def test_they_are_merged_by_phase_however_often(phases, cli):
    for _ in range(2):
        assert cli("step", program=aggregate_profile.main).status == 0
        for phase in (1, 2):
            merged = Path(f"step_{phase}.prof").read_text()
            assert merged == "".join(line(rank, phase) for rank in range(3))
    assert len(list(Path().iterdir())) == 8


def test_merged_phases_do_not_pass_for_ranks(phases, cli):
    cli("step", program=aggregate_profile.main)
    assert cli("report", "step").refused("no such")
