"""What changed between two runs."""

from pathlib import Path

import pytest
from made_up import Comm, MadeUp, write_prof

from peerscope.analyse import diff
from synthetic import ALL_TO_ALL, ALL_TO_ONE, INTERNAL, STARTED


@pytest.fixture
def changes(cli):
    """The labels of what changed, by topic."""

    def compare(before, after, *options):
        done = cli("diff", before.write("a"), after.write("b"), "--format", "json", *options)
        found = {
            topic: [tuple(change.values())[:-2] for change in done.json[topic]["changes"]]
            for topic in ("kinds", "pairs", "communicators", "phases")
            if done.json.get(topic, {}).get("changed")
        }
        assert done.status == bool(found)
        return found

    return compare


def test_equal_runs_are_the_same(cli):
    done = cli("diff", MadeUp(3).ring(5).write("a"), MadeUp(3).ring(5).write("b", seconds=9))
    assert (done.status, done.out) == (0, "The runs are the same.\n")


def test_two_launches_of_one_run_can_be_compared(cli):
    MadeUp(2).ring(5).write()
    MadeUp(2).ring(6).write(job="job-2", started=STARTED + 1)
    assert cli("diff", "--job", "2", "run", "run").status == 0
    assert cli("diff", "--job", "1,2", "run", "run").status == 1


def test_one_byte_in_a_huge_count_differs(changes):
    assert changes(MadeUp(2).add(0, 1, 2**60), MadeUp(2).add(0, 1, 2**60 + 1)) == {
        "kinds": [("user",)],
        "pairs": [("user", 0, 1)],
        "communicators": [("MPI_COMM_WORLD", "user")],
    }


def test_moved_traffic_shows_though_the_totals_are_equal(changes):
    before = MadeUp(2).add(0, 1, 8, phase="x")
    assert changes(before, MadeUp(2).add(1, 0, 8, phase="x")) == {
        "pairs": [("user", 0, 1), ("user", 1, 0)]
    }
    assert changes(before, MadeUp(2).add(0, 1, 8, phase="x", comm=Comm("c", (0, 1)))) == {
        "communicators": [("MPI_COMM_WORLD", "user"), ("c", "user")]
    }


def test_a_renamed_phase_differs(changes):
    found = changes(MadeUp(2).ring(8, phase="x"), MadeUp(2).ring(8, phase="y"))
    assert found == {"phases": [("x", "user"), ("y", "user")]}


@pytest.mark.parametrize(
    ("size", "messages", "differs"),
    [(110, 10, False), (90, 9, False), (111, 10, True), (100, 12, True)],
)
def test_tolerance_is_a_share_of_the_first_run(changes, size, messages, differs):
    found = changes(MadeUp(2).ring(100, 10), MadeUp(2).ring(size, messages), "--tolerance", "10%")
    assert bool(found) == differs


def test_kinds_can_be_left_out(changes):
    assert not changes(MadeUp(2).ring(1, kind=INTERNAL), MadeUp(2), "--kind", "user,rma")


def test_different_rank_counts_compare_totals_and_say_so(cli, changes):
    assert not changes(MadeUp(2).ring(6, 3), MadeUp(3).ring(4, 2))
    assert "different rank counts, 2 and 3" in cli("diff", "a", "b", "-o", "both.png").out
    assert Path("both.png").stat().st_size


def test_large_uniform_collectives_are_compared_by_rank(changes, monkeypatch):
    monkeypatch.setattr(diff, "_EXPANDED_CELLS", 4)
    before, after = (MadeUp(4).collective("MPI_Allreduce", ALL_TO_ALL, 8) for _ in range(2))
    after.add(2, -1, 1, 1, ALL_TO_ALL)
    assert changes(before, after, "-o", "d.svg")["pairs"] == [("collective", 2, "all")]


def test_a_run_equals_its_own_prof_files(cli):
    MadeUp(3).ring(5, kind=INTERNAL).add(1, -1, 8, kind=ALL_TO_ONE).write()
    cli("export", "run", "--format", "prof", "-o", "out")
    assert cli("diff", "run", "out").status == 0


def test_prof_files_are_compared_and_trouble_is_status_2(cli):
    done = cli("diff", write_prof("a"), write_prof("b", size=150), "-o", "d.png")
    assert done.status == 1
    assert "+50.0%" in done.out
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")
    assert cli("diff", "a", "absent").refused("absent")
    assert cli("diff", "a", "b", "--tolerance", "nan").refused("percentage")
