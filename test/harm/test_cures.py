"""No setting that the diagnosis advises changes a result."""

import re
import shlex

import pytest

from peerscope.analyse.cures import FOR_ALL_ARGUMENTS
from peerscope.analyse.diagnosis.algorithms import LEAN, advice

SAFE = [
    {
        routine.removeprefix("MPI_").lower(): numbers[choice]
        for routine, lean in LEAN.items()
        if choice < len(numbers := [*lean.names, *(lean.in_order or ())[:1]])
    }
    for choice in range(2)
]
QUICK_KILL = {"odls_base_sigkill_timeout": 0}


def forcing(algorithms):
    forced = {f"coll_tuned_{name}_algorithm": number for name, number in algorithms.items()}
    return {"coll_tuned_use_dynamic_rules": 1, **forced, **QUICK_KILL}


def settings_in(cure):
    words = shlex.split(re.sub(r"[.,:]( |$)", " ", cure))
    return {words[at + 1]: words[at + 2] for at, word in enumerate(words) if word == "--mca"}


def test_every_algorithm_that_can_be_advised_is_run():
    for routine in LEAN:
        advised = {int(n) for n in re.findall(r"(\d+) \(", advice(routine, {}))}
        assert advised == {one.get(routine[4:].lower()) for one in SAFE} - {None}


@pytest.mark.parametrize("ranks", [2, 3, 6, 8])
@pytest.mark.parametrize("algorithms", SAFE, ids=["first", "second"])
def test_an_advised_algorithm_is_right_for_all_arguments(run, algorithms, ranks):
    job = run("exacting", ranks, algorithms, mca=forcing(algorithms), via=None, check=False)
    assert job.status == 0, job.stderr


@pytest.mark.parametrize("ranks", [3, 6])
@pytest.mark.parametrize("choice", [0, -1])
def test_so_is_any_that_tune_tries_on_every_job(run, choice, ranks):
    algorithms = {name[4:].lower(): [*some][choice] for name, some in FOR_ALL_ARGUMENTS.items()}
    run("exacting", ranks, algorithms, mca=forcing(algorithms), via=None)


@pytest.mark.parametrize(
    ("routine", "number"), [("allreduce", 4), ("reduce", 3), ("reduce_scatter", 2), ("bcast", 8)]
)
@pytest.mark.slow
def test_the_program_finds_out_those_that_are_not(run, routine, number):
    assert run(
        "exacting", 6, [routine], mca=forcing({routine: number}), via=None, check=False
    ).status


def test_a_cure_does_not_wake_a_setting_that_had_no_effect(run):
    dormant = {
        "coll_tuned_allreduce_algorithm": "4",
        "coll_tuned_bcast_algorithm_segmentsize": "16",
    }
    cure = settings_in(advice("MPI_Bcast", dormant))
    run("exacting", 6, ["allreduce", "bcast"], mca=dormant | cure, via=None)
    assert cure["coll_tuned_bcast_algorithm"] == "5"


def test_the_sites_settings_of_collectives_are_known(run, tmp_path):
    (tmp_path / "openmpi-mca-params.conf").write_text(
        "coll_tuned_reduce_algorithm = 3\ncoll_basic_priority = 9\n"
    )
    job = run("exacting", args=["bcast"], env={"OPAL_SYSCONFDIR": tmp_path})
    parameters = job.report()["set_up"]["parameters"]
    assert parameters["coll_tuned_reduce_algorithm"] == "3"
    assert "coll_basic_priority" not in parameters


@pytest.mark.parametrize("routine", LEAN)
def test_a_cure_for_a_reduction_says_that_it_changes_rounding(routine):
    reduces = bool(re.search("reduce|scan", routine.lower()))
    assert ("rounding" in advice(routine, {})) == reduces
