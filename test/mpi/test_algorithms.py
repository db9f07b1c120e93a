"""The algorithm that is named is the one that was forced, as ompi_info spells it."""

import json
import re
import subprocess
from collections import Counter

import pytest

from peerscope.model.change import Rule
from peerscope.tune.command import rules_file
from support.launch import execute
from support.nodes import on_nodes

INTS, SEGMENT = 20000, 4096
DYNAMIC = {"coll_tuned_use_dynamic_rules": 1}


@pytest.fixture(scope="module")
def offered():
    """{routine: {number: name}}"""
    listing = ["ompi_info", "--parsable", "--param", "coll", "tuned", "--level", "9"]
    found = {}
    for name, number, algorithm in re.findall(
        r"coll_tuned_(\w+)_algorithm:enumerator:value:([1-9]\d*):(.*)",
        subprocess.check_output(listing, text=True),
    ):
        found.setdefault(f"MPI_{name.capitalize()}", {})[int(number)] = algorithm
    return found


def parameters(numbers):
    forced = {f"coll_tuned_{name[4:].lower()}_algorithm": n for name, n in numbers.items()}
    return DYNAMIC | forced | {"coll_tuned_allreduce_algorithm_segmentsize": SEGMENT}


def rows(job, routine):
    return [one for one in job.report()["algorithms"] if one["routine"] == routine]


def assert_traffic_adds_up(job, report):
    for routine in {one["routine"] for one in report["algorithms"]} - {"MPI_Iallreduce"}:
        own = [one for one in report["algorithms"] if one["routine"] == routine]
        sent = job.traffic("internal", cause=routine).values()
        assert sum(one["bytes"] for one in own) == sum(amount[0] for amount in sent), routine
        assert sum(one["messages"] for one in own) == sum(amount[1] for amount in sent), routine


@pytest.mark.parametrize("by_file", [False, True], ids=["parameter", "rules file"])
@pytest.mark.parametrize("number", [*range(1, 10), "two_proc"])
@pytest.mark.slow("*rules file*")
def test_each_algorithm_of_tuned(run, offered, tmp_path, number, by_file):
    chosen = {
        routine: (n, name)
        for routine, names in offered.items()
        for n, name in names.items()
        if number == (name if name == "two_proc" else n)
    }
    ranks, mca = (
        2 if number == "two_proc" else 4,
        parameters({r: n for r, (n, _) in chosen.items()}),
    )
    if by_file:
        rules = {routine: Rule(n, SEGMENT) for routine, (n, _) in chosen.items()}
        # Open MPI 6's algorithms of a radix never end with a fan-out of 0. `tune` forces none.
        text = rules_file(rules).replace(f" 0 {SEGMENT}  #", f" 2 {SEGMENT}  #")
        (tmp_path / "rules").write_text(text)
        mca = DYNAMIC | {"coll_tuned_dynamic_rules_filename": tmp_path / "rules"}
    job = run("each_collective", ranks, [INTS], mca=mca)
    report = job.report()
    found = {
        one["routine"]: (one["component"], one.get("algorithm"), one["calls"])
        for one in report["algorithms"]
        if one["routine"] in chosen
    }
    assert found == {routine: ("tuned", name, 3 * ranks) for routine, (_, name) in chosen.items()}
    assert_traffic_adds_up(job, report)


@pytest.fixture(scope="module")
def ring(run):
    return run("each_collective", 4, [2, INTS], mca=parameters({"MPI_Allreduce": 4}))


def test_an_algorithm_that_hands_a_call_on_is_not_named_for_it(ring):
    """A ring needs an element for each rank. It sends 2 × 3 quarters, and doubling 2 wholes."""
    keys = "algorithm", "min_bytes", "max_bytes", "calls", "messages", "bytes"
    assert [tuple(one[key] for key in keys) for one in rows(ring, "MPI_Allreduce")] == [
        ("recursive_doubling", 8, 15, 12, 12 * 2, 12 * 2 * 8),
        ("ring", 2**16, 2**17 - 1, 12, 12 * 6, 12 * 6 * INTS),
    ]


def test_ranks_agree_on_a_size_whether_root_or_not(ring):
    for routine in ("MPI_Bcast", "MPI_Gather", "MPI_Scatter", "MPI_Reduce"):
        assert [(one["min_bytes"], one["calls"]) for one in rows(ring, routine)] == [
            (8, 12),
            (2**16, 12),
        ]
    assert all("max_bytes" not in one for one in rows(ring, "MPI_Alltoallv"))


def test_what_cannot_be_told_is_absent(ring):
    for one in rows(ring, "MPI_Iallreduce"):
        assert (one["component"], one["calls"]) == ("libnbc", 12)
        assert not {"algorithm", "bytes", "messages"} & set(one)


def test_basic_is_told_from_tuned(run):
    [one] = rows(run("each_collective", 3, [8], mca={"coll": "^tuned"}), "MPI_Gather")
    assert (one["component"], one["algorithm"]) == ("basic", "basic_linear")


@pytest.mark.parametrize(("slots", "component"), [((2, 2), "han"), ((2, 1), "tuned")])
def test_han_is_named_unless_it_has_given_up(run, slots, component):
    """It needs as many ranks on each node."""
    hosts = on_nodes(alpha=slots[0], beta=slots[1])
    job = run("each_collective", args=[INTS], mca={"coll_han_priority": 99}, **hosts)
    report, calls = job.report(), Counter()
    for one in report["algorithms"]:
        calls[one["routine"]] += one["calls"]
    assert set(calls.values()) == {3 * sum(slots)}
    [one] = rows(job, "MPI_Bcast")
    assert (one["component"], "algorithm" in one) == (component, component == "tuned")
    assert_traffic_adds_up(job, report)


def test_diff_and_scale_show_a_change(run, ring):
    other = run("each_collective", 4, [2, INTS], mca=parameters({"MPI_Allreduce": 6}))
    two = run("each_collective", 2, [2, INTS], mca=parameters({"MPI_Allreduce": 3}))

    def answer(*words):
        return json.loads(execute([run.peerscope, *words, "--format=json"], ring.folder).stdout)

    changes = answer("diff", ring.run_folder, other.run_folder)["set_up"]
    assert {
        "name": "algorithm of MPI_Allreduce, 65.5 kB to 131.1 kB",
        "before": "tuned's ring",
        "after": "tuned's rabenseifner",
    } in changes
    by_ranks = {"2": "tuned's recursive_doubling", "4": "tuned's ring"}
    study = answer("scale", two.run_folder, ring.run_folder)
    assert {"routine": "MPI_Allreduce", "served_by": by_ranks} in study["algorithms"]


def test_the_time_goes_to_the_size_that_took_it(run):
    small, large = rows(run("late_sum", 2), "MPI_Allreduce")
    # One of two ranks waits for 0.8 s.
    assert (small["seconds"], large["seconds"]) == pytest.approx((0, 0.4), abs=0.15)
