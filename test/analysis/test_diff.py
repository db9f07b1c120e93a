"""What changed between two runs."""

import random
from pathlib import Path

import pytest
from made_up import Comm, MadeUp, write_prof

import peerscope
from peerscope.analyse import diff
from peerscope.analyse.busiest import busiest
from peerscope.render.heat_maps import subjects
from synthetic import ALL_TO_ALL, ALL_TO_ONE, EVERY_PEER, INTERNAL, LATER_PEERS, RUNNING, STARTED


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


def unnamed(name, members=(0, 1), flags=0):
    return MadeUp(4).add(0, 1, 8, comm=Comm(name, members, flags=flags))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("MPI COMMUNICATOR 3 DUP FROM 0", "MPI COMMUNICATOR 14 DUP FROM 5"),
        ("MPI COMMUNICATOR 3 SPLIT_TYPE FROM 0", "MPI COMM 4 SPLIT_TYPE FROM 0"),
        ("MPI_COMMUNICATOR 3", "MPI_COMMUNICATOR 4"),
    ],
)
def test_the_number_of_an_unnamed_communicator_does_not_count(changes, first, second):
    assert not changes(unnamed(first), unnamed(second))


def test_its_making_and_its_members_do(changes):
    before = unnamed("MPI COMMUNICATOR 3 DUP FROM 0")
    assert changes(before, unnamed("MPI COMMUNICATOR 3 SPLIT FROM 0")) == {
        "communicators": [("(dup: ranks 0-1)", "user"), ("(split: ranks 0-1)", "user")]
    }
    assert changes(before, unnamed("MPI COMMUNICATOR 3 DUP FROM 0", (0, 1, 2))) == {
        "communicators": [("(dup: ranks 0-1)", "user"), ("(dup: ranks 0-2)", "user")]
    }


def test_a_number_in_a_given_name_counts(changes):
    assert changes(unnamed("level 3"), unnamed("level 4"))


def test_a_communicator_that_only_one_run_folded_is_the_same(changes):
    kept = unnamed("MPI COMMUNICATOR 3 DUP FROM 0", flags=1)
    assert not changes(kept, unnamed("(further communicators)", flags=1))


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (MadeUp(4).ring(100, 10), None),
        (MadeUp(4).ring(50, 5), None),
        (MadeUp(4).ring(110, 11), None),
        (MadeUp(4).ring(100, 10, comm=Comm("c", (0, 1, 2, 3)), phase="new"), None),
        (MadeUp(4).ring(111, 10), "Totals, user: bytes +11.0%"),
        (MadeUp(4).ring(50, 12), "Totals, user: messages +20.0%"),
        (MadeUp(4).ring(100, 10).add(0, 1, 1, kind=INTERNAL), "Totals, internal: bytes new"),
        (MadeUp(4).add(1, 0, 100, 10).add(2, 0, 100, 10), "Busiest rank, user: bytes +100.0%"),
    ],
)
def test_only_growth_beyond_the_tolerance_is_worse(cli, after, reason):
    runs = MadeUp(4).ring(100, 10).write("a"), after.write("b")
    command = ("diff", *runs, "--fail-on", "worse", "--tolerance", 10)
    done = cli(*command)
    assert done.status == cli(*command, "--format", "json").json["worse"] == bool(reason)
    assert reason in done.out if reason else "Worse" not in done.out


def test_a_run_that_died_early_does_not_pass_as_better(cli):
    runs = MadeUp(2).ring(9).write("a"), MadeUp(2).ring(9).write("b", without=[1])
    assert cli("diff", *runs, "--fail-on", "worse").refused("b is incomplete", "rank 1")


@pytest.mark.parametrize("seed", range(10))
def test_the_busiest_rank_is_the_largest_row_or_column(tmp_path, seed):
    draw, job = random.Random(seed), MadeUp(7)
    for _ in range(12):
        members = tuple(draw.sample(range(7), draw.randint(2, 7)))
        peer = draw.choice([EVERY_PEER, LATER_PEERS, members[1]])
        kind, comm = draw.choice([ALL_TO_ALL, ALL_TO_ONE]), Comm("c", members)
        job.add(draw.choice(members), peer, draw.randrange(999), draw.randrange(9), kind, comm)
    read = peerscope.load(job.write(tmp_path))
    for value in ("bytes", "messages"):
        matrix = read.matrix("collective", value).toarray()
        most = max(matrix.sum(axis=0).max(), matrix.sum(axis=1).max())
        assert getattr(busiest(read.traffic("collective")), value) == most


def test_markdown_has_tables_and_keeps_names_as_text(cli):
    runs = MadeUp(4).write("a"), unnamed("a|b <i> *c* [d](e) @f\n# g").write("b")
    lines = cli("diff", *runs, "--format", "markdown").out.splitlines()
    assert lines[0] == "**The runs differ.**"
    assert "| user | 0 B | 8 B | new | 0 | 1 | new |" in lines
    name = "a\\|b &lt;i&gt; \\*c\\* \\[d\\](e) @\N{WORD JOINER}f\\\\n# g"
    assert f"| {name} | user | 0 B | 8 B | new | 0 | 1 | new |" in lines


@pytest.mark.parametrize(
    ("after", "unit", "titles"),
    [
        (MadeUp(2).ring(9, kind=INTERNAL), "bytes", ["Internal"]),
        (MadeUp(2).ring(8, 2, kind=INTERNAL), "messages", ["Internal"]),
        (MadeUp(2).ring(8, kind=INTERNAL), "bytes", ["Before: internal", "After: internal"]),
        (MadeUp(3).ring(8, kind=INTERNAL), "bytes", ["Before: internal", "After: internal"]),
    ],
)
def test_no_panel_of_the_picture_is_blank(tmp_path, after, unit, titles):
    before = MadeUp(2).ring(8, kind=INTERNAL)
    jobs = map(peerscope.load, (before.write(tmp_path / "a"), after.write(tmp_path / "b")))
    drawing = subjects.of_changes(diff.Runs(*jobs, ["user", "internal", "rma"], 0), "a", "b")
    assert (drawing.unit, [panel.title for panel in drawing.panels]) == (unit, titles)
    assert all(len(panel.rows) for panel in drawing.panels)


def set_up(*facts, processors=("0", "1")):
    job = MadeUp(2).ring(8)
    for rank in (0, 1):
        job.facts[rank] = ["pml=ob1", f"processors={processors[rank]}", *facts]
    return job


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (set_up("within_node=vader"), []),
        (MadeUp(2).ring(8), []),
        (
            set_up("within_node=tcp", "parameter=btl=self,tcp"),
            [
                ("transport", "ob1: vader within nodes", "ob1: tcp within nodes"),
                ("btl", None, "self,tcp"),
            ],
        ),
        (
            set_up("within_node=vader", processors=("0", "0")),
            [("binding", "1 processor a rank, 2 in all", "1 processor a rank, 1 in all")],
        ),
        (set_up("within_node=vader", processors=("0", "8")), [("processors of rank 1", "1", "8")]),
    ],
)
def test_changes_of_set_up_are_listed_and_fail_nothing(cli, after, expected):
    runs = set_up("within_node=vader").write("a"), after.write("b")
    listed = cli("diff", *runs, "--format", "json").json["set_up"]
    assert [tuple(one.values()) for one in listed] == expected
    done = cli("diff", *runs)
    assert (done.status, "the same" in done.out) == (0, not expected)


def test_different_programs_and_a_changed_diagnosis_are_named(cli):
    runs = set_up("argument=a.out").write("a"), set_up("argument=b.out").write("b", state=RUNNING)
    assert "different programs, a.out and b.out" in cli("diff", *runs).out
    assert "New: incomplete" in cli("diff", *runs).out
    assert "Gone: incomplete" in cli("diff", *reversed(runs)).out


@pytest.mark.parametrize("kinds", [[], ["--kind", "user"]], ids=str)
@pytest.mark.parametrize(
    ("seconds", "useful", "differs", "worse"),
    [
        (10.4, (10, 10), False, False),
        (12, (11.5, 11.5), True, True),
        (8, (7.5, 7.5), True, False),
        (10, (9.5, 4), True, False),
    ],
    ids=["noise", "slower", "faster", "one rank is faster and waits"],
)
def test_of_the_times_only_a_longer_run_is_worse(cli, kinds, seconds, useful, differs, worse):
    before = MadeUp(2).ring(8).timed(10, (9.6, 9.6)).write("a")
    command = ("diff", before, MadeUp(2).ring(8).timed(seconds, useful).write("b"), *kinds)
    assert cli(*command).status == 0
    assert cli(*command, "--time-tolerance", 5).status == differs
    assert cli(*command, "--time-tolerance", 5, "--fail-on", "worse").status == worse


def test_times_are_shown_unless_they_are_too_short_to_tell(cli):
    for name, seconds in zip("abcd", (10, 20, 0.01, 0.05), strict=True):
        MadeUp(2).ring(8).timed(seconds, (seconds, seconds)).write(name, seconds=seconds)
    assert "but not in their times" in cli("diff", "a", "b").out
    assert cli("diff", "c", "d", "--time-tolerance", 5).out == "The runs are the same.\n"


def test_a_time_tolerance_names_the_times_that_it_cannot_trust(cli):
    runs = MadeUp(2).ring(8).write("a"), MadeUp(2).ring(8).timed(9, (8, 8), queued=4).write("b")
    said = cli("diff", *runs, "--time-tolerance", 5).out
    assert "The first run has no times" in said
    assert "The ranks of the second run shared cores" in said


def test_a_caveat_of_both_runs_is_said_once(cli):
    jobs = MadeUp(2).ring(9), MadeUp(2).ring(9)
    jobs[0].facts[0], jobs[1].facts[0] = ["caveat=Alike."], ["caveat=Alike.", "caveat=Apart."]
    done = cli("diff", jobs[0].write("a"), jobs[1].write("b"), "--format", "json")
    assert done.json["caveats"] == [
        "In both runs: Alike. (rank 0)",
        "In the second run: Apart. (rank 0)",
    ]
