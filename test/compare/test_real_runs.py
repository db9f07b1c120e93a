"""`diff` and `scale` on real jobs."""

import json

import pytest

pytestmark = pytest.mark.slow

# Recursive doubling, and a message to each peer.
ALGORITHMS = {
    "coll_tuned_use_dynamic_rules": 1,
    "coll_tuned_allreduce_algorithm": 3,
    "coll_tuned_alltoall_algorithm": 1,
}


@pytest.fixture(scope="module")
def jobs(run):
    return {ranks: run("known_laws", ranks, [0], mca=ALGORITHMS) for ranks in (2, 4, 8, 16)}


@pytest.mark.parametrize("options", [[], ["--critical-path"], ["--trace"]], ids=str)
def test_neither_idle_communicators_nor_a_mode_make_runs_differ(run, jobs, options):
    other = run("known_laws", 2, [0 if options else 2], mca=ALGORITHMS, options=options)
    found = json.loads(jobs[2].cli("diff", other.run_folder, "--format", "json"))
    assert not found["differs"]
    assert found["communicators"]["compared"] >= 4
    if options:
        plain, profiled = (job.report()["communicators"] for job in (jobs[2], other))
        assert {one["name"] for one in plain} == {
            one["name"] for one in profiled if not one["library"]
        }


def test_known_laws_are_found_and_predict_a_larger_run(jobs):
    others = [jobs[ranks].run_folder for ranks in (4, 8, 16)]
    growth = json.loads(jobs[2].cli("scale", *others, "--predict", 1024, "--format", "json"))[
        "growth"
    ]
    laws = {
        (one["name"], one["kind"], one["value"]): (one["law"], one["prediction"]["value"])
        for one in growth["laws"]
        if "law" in one and "prediction" in one
    }
    assert laws["(split 1)", "user", "bytes"] == ("constant", 10 * 1000)
    assert laws["(dup 1)", "user", "bytes"] == ("p^(-1)", 10 * 2**16 // 1024)
    assert laws["user", "user", "messages"] == ("constant", 20)
    assert laws["MPI_Allreduce", "internal", "messages"] == ("log p", 10 * 10)
    assert laws["MPI_Alltoall", "internal", "bytes"] == ("p", 10 * 64 * 1023)
    assert growth["dominant"] == {"bytes": "MPI_Alltoall", "messages": "MPI_Alltoall"}


def test_replicated_work_halves_computation_scaling_unless_the_problem_grows(run):
    one, two = run("replicated", 1), run("replicated", 2)
    for options, expected in (([], 0.5), (["--weak"], 1)):
        found = json.loads(one.cli("scale", two.run_folder, *options, "--format", "json"))
        assert found["runs"][1]["computation_scaling"] == pytest.approx(expected, rel=0.25)


def test_another_transport_is_listed_and_fails_nothing(run, jobs):
    other = run("known_laws", 2, [0], mca={**ALGORITHMS, "pml": "ob1", "btl": "self,tcp"})
    found = json.loads(jobs[2].cli("diff", other.run_folder, "--format", "json"))
    changes = {one["name"]: one["after"] for one in found["set_up"]}
    assert (changes["transport"], changes["btl"]) == ("ob1: tcp within nodes", "self,tcp")
