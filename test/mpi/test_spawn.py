"""Two ranks spawn three, talk to them and disconnect; then they spawn one more."""

import pytest

from support.claims import between
from support.snapshots import FOREIGN


@pytest.fixture(scope="module")
def job(run):
    return run("spawn", prof=True)


def test_each_job_has_a_folder_of_its_own(job):
    assert [len(launch.totals) for launch in job.launches] == [2, 3, 1]
    assert [launch.facts("spawned") for launch in job.launches] == [set(), {"1"}, {"1"}]
    assert [entry["ranks"] for entry in job.report()["jobs"]] == [2, 3, 1]
    assert all(entry["completed"] for entry in job.report()["jobs"])


def test_traffic_to_another_job_is_kept_in_the_run_folder(job):
    parents, children, _ = job.launches
    assert parents.traffic("user", comm="family of 3") == {(1, FOREIGN - 2): (100, 1)}
    assert children.traffic("user", comm="family of 3") == {(2, FOREIGN - 1): (200, 1)}
    to_children = between([(0, FOREIGN - rank) for rank in range(3)], 4)
    assert parents.traffic("collective", comm="family of 3") == to_children


def test_a_merged_communicator_tells_its_own_job_from_the_other(job):
    assert job.traffic(comm="merged 3") == {(0, 1): (30, 1), (0, FOREIGN - 3): (40, 1)}
    assert job.launches[1].traffic("user", comm="merged 3") == {(0, 1): (50, 1)}


def test_prof_lines_and_matrices_leave_other_jobs_out(job):
    assert job.prof()["E"] == {(0, 1): (7 + 30 + 30, 3)}
    assert job.prof()["C"] == {}
    assert set(job.prof()["I"]) <= {(0, 0), (0, 1), (1, 0), (1, 1)}
    assert job.matrix() == {(0, 1): (67, 3)}


def test_procs_lists_world_ranks_only(job):
    assert [record.procs for record in job.prof().named("family of 3", 0)] == [[0, 1]]
    assert [record.procs for record in job.prof().named("merged 3", 0)] == [[0, 1]]


def test_pvars_leave_other_jobs_out(job):
    shown = job.shown()
    assert shown["world"] == [0, 67]
    assert shown["merged 3"] == [0, 30, 0, 0, 0]
    assert shown["family of 3"] == [0, 0, 0]


def test_a_spawned_job_does_not_overwrite_its_parents_files(job):
    assert job.prof("out.job2", ranks=3)["E"] == {(0, 1): (50, 1)}
    assert job.prof("out.job3", ranks=1)["E"] == {}
    assert len(list(job.folder.glob("*.prof"))) == 2 + 3 + 1


def test_spawning_is_internal(job):
    """Jobs disconnect through PMIx, without a message."""
    causes = set(job.launch.by_cause())
    assert causes == {"MPI_Comm_spawn", "MPI_Intercomm_merge", "MPI_Bcast"}
