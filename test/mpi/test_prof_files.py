"""The built-in monitoring's parameters and text format. support/prof.py checks every file's
grammar, in all tests."""

import pytest

from support.collectives import collective
from support.prof import GRAMMAR
from support.scenario import Scenario
from support.sends import send
from support.windows import Window


def histogram(**buckets):
    return ",".join(str(buckets.get(f"b{i}", 0)) for i in range(66))


@pytest.fixture(scope="module")
def scenario():
    s = Scenario(3)
    send(s, s.world, (0, 1), 0)
    send(s, s.world, (0, 1), 1000)
    send(s, s.world, (0, 0), 1)
    collective(s, s.world, "Scatter", count=2, root=0)
    return s


LINEAR = {"coll": "basic,libnbc,self"}
WORLD = (
    "D\tMPI_COMM_WORLD\tprocs: 0,1,2\n"
    "O2A\t0\t48 bytes\t1 msgs sent\n"
    "A2O\t0\t0 bytes\t0 msgs sent\n"
    "A2A\t0\t0 bytes\t0 msgs sent\n"
)
APART = (
    "# POINT TO POINT\n"
    f"E\t0\t0\t1 bytes\t1 msgs sent\t{histogram(b1=1)}\n"
    f"E\t0\t1\t1000 bytes\t2 msgs sent\t{histogram(b0=1, b5=1, b10=1)}\n"
    "I\t0\t1\t24 bytes\t1 msgs sent\n"
    f"I\t0\t2\t24 bytes\t1 msgs sent\t{histogram(b5=1)}\n"
    "# OSC\n"
    "# COLLECTIVES\n"
    "C\t0\t1\t24 bytes\t1 msgs sent\n"
    "C\t0\t2\t24 bytes\t1 msgs sent\n"
)


def test_a_file_has_exactly_these_lines(run, scenario):
    job = run(scenario, mca=LINEAR, prof=True)
    text = (job.folder / "out.0.prof").read_text()
    assert text.startswith(APART)
    assert WORLD in text
    assert len(job.prof().records) == 2 * 3
    assert "bytes" not in job.stdout


def test_enable_1_puts_user_and_internal_together(run, scenario):
    job = run(scenario, mca={**LINEAR, "pml_monitoring_enable": 1}, prof=True)
    prof = job.prof()
    assert prof["E"] == {(0, 0): (1, 1), (0, 1): (1024, 3), (0, 2): (24, 1)}
    assert prof["I"] == {}
    assert sum(prof.histograms["E", 0, 1]) == 3
    assert job.traffic("user") == scenario.traffic("user")


@pytest.mark.parametrize(
    ("output", "stream", "quiet"), [(1, "stdout", "stderr"), (2, "stderr", "stdout")]
)
def test_output_1_and_2_print_the_lines(run, scenario, output, stream, quiet):
    job = run(scenario, mca={**LINEAR, "pml_monitoring_enable_output": output}, apart=True)
    assert job.output(stream)[0].startswith(APART)
    assert all(GRAMMAR.fullmatch(text) for text in job.output(stream))
    assert job.output(quiet) == [""] * 3
    assert list(job.folder.glob("*.prof")) == []


def test_output_0_writes_nothing_but_the_run_folder(run, scenario):
    job = run(scenario, mca={"pml_monitoring_enable_output": 0, "pml_monitoring_filename": "out"})
    assert "msgs sent" not in job.stdout + job.stderr
    assert list(job.folder.glob("*.prof")) == []
    assert job.traffic("user") == scenario.traffic("user")


def test_output_above_3_writes_files_too_and_replaces_old_ones(run, scenario):
    folder = run.new_folder()
    (folder / "out.0.prof").write_text("an earlier, longer file\n" * 1000)
    job = run(scenario, mca={"pml_monitoring_enable_output": 7}, prof=True, folder=folder)
    assert job.prof()["E"] == scenario.traffic("user")


def test_the_parameters_work_from_the_environment_and_without_a_run_folder(run, scenario):
    env = {"OMPI_MCA_pml_monitoring_enable_output": 3, "OMPI_MCA_pml_monitoring_filename": "named"}
    job = run(scenario, via="env", env=env, mca={"pml_monitoring_run_folder": ""})
    assert job.prof("named")["E"] == scenario.traffic("user")
    assert job.launches == []
    assert job.messages == []


def test_fetches_and_gathers_stay_at_the_recording_rank(run):
    s = Scenario(2)
    collective(s, s.world, "Gather", root=1)
    window = Window(s, s.world, "allocate")
    window.access("Get", 0, 1)
    window.free()
    prof = run(s, prof=True).prof()
    assert (prof["S"], prof["R"]) == ({(0, 1): (0, 1)}, {(0, 1): (12, 1)})
    assert (prof["C"][1, 0].bytes, prof["C"][0, 1].bytes) == (12, 0)
