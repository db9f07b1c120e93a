"""Phases marked with the flush pvar. flush.c takes its steps from the command line."""

import pytest

from support.traffic import bucket


def flush(run, steps, **choices):
    return run("flush", args=steps.split(), **choices)


def prof_files(job):
    return sorted(file.name for file in job.folder.glob("*.prof"))


@pytest.fixture(scope="module")
def job(run):
    steps = (
        "1 allocate 2 start 4 name=first stop  8 start name=second 16 stop "
        "32 start name= stop 64 start null stop 128 start name=wrong name=third stop "
        "256 start name=first stop 512"
    )
    return flush(run, steps, prof=True)


def test_stopping_writes_the_traffic_since_the_last_flush(job):
    prof = job.prof("second")
    assert prof["E"] == {(0, 1): (24, 2)}
    assert prof["I"] == prof["C"] == prof["S"] == {(0, 1): (24, 2)}
    assert prof.named("MPI_COMM_WORLD", 0)[0].operations["O2A"] == (24, 2)
    histogram = prof.histograms["E", 0, 1]
    assert (histogram[bucket(8)], histogram[bucket(16)], sum(histogram)) == (2, 2, 4)


def test_a_null_or_empty_name_writes_nothing_and_does_not_end_the_phase(job):
    assert job.prof("third")["E"] == {(0, 1): (32 + 64 + 128, 3)}


def test_only_named_phases_leave_files_and_finalize_leaves_none(job):
    names = ("first", "second", "third")
    assert prof_files(job) == [f"{name}.{rank}.prof" for name in names for rank in (0, 1)]


def test_the_run_folder_keeps_the_totals(job):
    assert job.traffic("user") == {(0, 1): (1023, 10)}


def test_the_first_phase_begins_at_allocation_and_phases_of_one_name_add_up(job):
    assert job.traffic("user", phase="first") == {(0, 1): (2 + 4 + 256, 3)}
    assert job.prof("first")["E"] == {(0, 1): (256, 1)}


def test_the_report_and_matrix_show_the_phases(job):
    phases = {row["name"]: row["traffic"]["user"]["bytes"] for row in job.report()["phases"]}
    assert phases == {"first": 262, "second": 24, "third": 224}
    assert job.matrix("user", "--phase", "second") == {(0, 1): (24, 2)}


def test_a_flush_does_not_disturb_other_handles(job):
    assert job.shown()["witness"] == [0, 1023]


def test_with_no_name_written_the_name_is_the_filename_parameter(run):
    job = flush(run, "allocate start 1 stop 2", mca={"pml_monitoring_filename": "default"})
    assert job.prof("default")["E"] == {(0, 1): (1, 1)}
    assert job.traffic("user", phase="default") == {(0, 1): (1, 1)}


def test_a_handle_that_never_started_leaves_the_final_files_alone(run):
    job = flush(run, "1 allocate 2 free 4", prof=True)
    assert job.prof()["E"] == {(0, 1): (7, 3)}


def test_a_name_with_a_folder_and_odd_characters_is_used_as_it_is(run):
    folder = run.new_folder()
    (folder / "sub").mkdir()
    name = "sub/%s%n é"
    job = run("flush", args=["allocate", "start", "1", f"name={name}", "stop"], folder=folder)
    assert job.prof(name)["E"] == {(0, 1): (1, 1)}
    assert [phase["name"] for phase in job.report()["phases"]] == [name]


@pytest.mark.parametrize("name", ["missing/phase", "x" * 5000], ids=["no folder", "too long"])
def test_a_phase_that_cannot_be_written_is_said_and_stays_in_the_run_folder(run, name):
    job = flush(run, f"allocate start 1 name={name} stop 2", via="env")
    (message,) = job.messages
    assert name[:13] in message
    assert job.traffic("user") == {(0, 1): (3, 2)}
    assert [phase["traffic"]["user"]["bytes"] for phase in job.report()["phases"]] == [1]


def test_the_profilers_own_traffic_is_never_counted(run, request):
    job = run("service", flags=[f"-I{request.path.parents[2]}"], prof=True)
    assert job.traffic("user") == {(0, 1): (111, 3)}
    assert job.traffic("internal") == job.traffic("collective") == job.traffic("rma") == {}
    assert job.prof().named("hidden", 0) == []
    assert job.traffic("user", phase="cut") == {(0, 1): (110, 2)}
    assert job.launch.totals[0].facts["caveat"] == ["Said twice."]
    assert job.stdout.strip() == str(job.launch.folder)
