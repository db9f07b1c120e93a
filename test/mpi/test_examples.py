"""The programs in examples/ do what their comments say."""

from pathlib import Path

from support.claims import between

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RING = [(rank, (rank + 1) % 4) for rank in range(4)]


def test_read_pvars_prints_the_traffic_as_it_grows(run):
    job = run(EXAMPLES / "read_pvars.c", ranks=4, apart=True)
    assert sorted("".join(job.output("stdout")).splitlines()) == [
        f"step {step}: rank {rank} to {peer}: bytes {8000 * step}, messages {step}"
        for step in (1, 2, 3)
        for rank, peer in RING
    ]


def test_read_pvars_says_what_it_needs(run):
    job = run(EXAMPLES / "read_pvars.c", via="env", mca={"pml_monitoring_enable": 0}, check=False)
    assert job.status == 1
    assert "peerscope run" in job.stderr


def test_mark_phases_separates_its_phases(run):
    job = run(EXAMPLES / "mark_phases.c", ranks=4)
    assert [phase["name"] for phase in job.report()["phases"]] == ["distribute", "exchange"]
    assert job.matrix("user", "--phase", "exchange") == between(RING, 80_000, 10)
    assert job.prof("exchange")["C"] == job.prof("distribute")["E"] == {}
    assert job.prof("distribute")["C"] == between([(0, 1), (0, 2), (0, 3)], 8000)


def test_mark_phases_also_runs_unmonitored(run):
    job = run(EXAMPLES / "mark_phases.c", via=None)
    assert list(job.folder.iterdir()) == []
