"""Waits go back to the rank that began them, and to the code that it ran."""

import re
from pathlib import Path

import pytest

import peerscope

LINES = (Path(__file__).with_name("programs") / "culprits.c").read_text().split("\n")


def lines_of(function):
    return [number for number, text in enumerate(LINES, 1) if text.endswith(f"/* {function} */")]


@pytest.fixture(scope="module")
def job(measure):
    return measure("culprits", 4)


@pytest.fixture(scope="module")
def delays(job):
    return peerscope.load(job.run_folder).critical_path.delays


def within(delays, function):
    return [one for one in delays if one.before.function == function]


@pytest.mark.parametrize(
    ("function", "rank", "seconds"),
    [
        ("chain", 0, 3 * 0.3),
        # The delay takes a step to reach rank 0, which meets its last part in the next barrier.
        ("ring", 2, 3 * 6 * 0.05),
        ("hidden", 1, 3 * 0.2),
        ("at_the_end", 3, 3 * 0.2),
    ],
)
def test_the_slow_rank_and_its_code_are_named(delays, function, rank, seconds):
    first, *others = within(delays, function)
    assert (first.rank, [first.after.line, first.before.line]) == (rank, lines_of(function))
    assert first.waiters == tuple(other for other in range(4) if other != rank)
    assert first.seconds == pytest.approx(seconds, rel=0.35)
    assert all(other.seconds < first.seconds / 3 for other in others)


def test_ranks_that_are_slow_in_turn_are_all_named(delays):
    found = within(delays, "in_turns")[:4]
    assert sorted(one.rank for one in found) == [0, 1, 2, 3]
    assert all([one.after.line, one.before.line] == lines_of("in_turns") for one in found)
    assert [one.seconds for one in found] == pytest.approx([3 * 0.1] * 4, rel=0.35)


def test_a_loop_of_tests_is_followed_back(delays):
    first = next(one for one in within(delays, "polled") if one.rank == 3)
    assert [first.after.line, first.before.line] == lines_of("polled")


def test_the_report_and_its_json_show_them(job, delays):
    report = job.report()
    seconds = [one["seconds"] for one in report["delays"]]
    assert seconds == sorted(seconds, reverse=True) == [one.seconds for one in delays]
    assert sum(seconds) <= sum(wait["seconds"] for wait in report["waits"]) + 1e-6
    assert set(report["delays"][0]["after"]) == {"routine", "function", "file", "line"}
    after, before = lines_of("chain")
    assert re.search(
        rf"Rank 0 made [^.]*? wait for \S+ m?s(?: in all)?, by its work between "
        rf"MPI_Barrier in chain \(culprits\.c:{after}\) and MPI_Send in chain "
        rf"\(culprits\.c:{before}\)\.",
        " ".join(job.cli("waits").split()),
    )


@pytest.mark.parametrize(("flag", "function"), [("-g0", " in chain"), ("-s", "")])
def test_without_debug_information_the_address_is_given(measure, flag, function):
    job = measure("culprits", 4, ["short"], flags=[flag])
    delays = peerscope.load(job.run_folder).critical_path.delays
    site = rf"{function} \(culprits\+0x\w+\)"
    place = next(one.place for one in delays if one.rank == 0)
    assert re.fullmatch(f"between MPI_Barrier{site} and MPI_Send{site}", place)


def test_of_a_python_program_only_the_routines_are_named(run):
    job = run("late_root", options=["--critical-path"], via="env")
    first = peerscope.load(job.run_folder).critical_path.delays[0]
    assert (first.rank, first.waiters) == (1, (0,))
    assert first.place == "between MPI_Barrier and MPI_Bcast"
