""".prof files as the built-in writes them, and as people keep them."""

import random
import re
from pathlib import Path

import pytest
from made_up import Comm, MadeUp, prof, write_prof

import peerscope
from synthetic import ALL_TO_ONE, EVERY_PEER, INTERNAL

CLEAN = prof(0) + prof(1)
TRAFFIC = {
    "user": {"bytes": 200, "messages": 4},
    "internal": {"bytes": 48, "messages": 6},
    "collective": {"bytes": 32, "messages": 4},
    "rma": {"bytes": 14, "messages": 4},
}


def saved(text, name="all.prof"):
    Path(name).write_bytes(text.encode())
    return name


def test_a_prefix_a_list_and_a_folder_read_alike(report):
    Path("out").mkdir()
    write_prof("out/app[1]")
    Path("out/app[1]").write_text("the application itself")
    found = report("out/app[1]")
    assert found["traffic"] == TRAFFIC
    assert found["job"]["completed"]
    assert found["communicators"][0]["collectives"] == {"calls": 4, "bytes": 32}
    assert [size["messages"] for size in found["message_sizes"]["user_and_internal"]] == [6, 4]
    assert not {"phases", "internal_by_cause"} & set(found)
    assert found == report("out") == report("out/app[1].1.prof", "out/app[1].0.prof")


def interleaved(text):
    lines = text.splitlines(keepends=True)
    return "".join(a + b for a, b in zip(lines[:12], lines[12:], strict=True))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("# POINT", "\ufeff# POINT"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("\t", "    "),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n# POINT", "# POINT"),
        lambda text: re.sub("(?m)^(?=.)", "[1,0]<stdout>:", text),
        lambda text: re.sub("(?m)^(?=.)", " 12: ", text),
        lambda text: "C 1 2 0.5\nI sent 5 bytes\nstep 9..." + text + "E = mc2\nDone\n",
        lambda text: text.replace("\n", "\nE 1 2 3.5\n"),
        lambda text: text + "# E\t0\t0\t9 bytes\t9 msgs sent\n",
        interleaved,
    ],
)
def test_untidy_files_give_the_same_report(report, change):
    assert report(saved(change(CLEAN))) == report(saved(CLEAN))


def test_a_repeated_rank_with_the_same_numbers_counts_once(report):
    found, clean = report(saved(CLEAN + prof(1))), report(saved(CLEAN))
    assert "counted once" in found.pop("caveats")[0]
    assert found | {"caveats": []} == clean


def test_older_files_lack_kinds_and_the_report_omits_them(report):
    found = report(saved("E\t0\t1\t5 bytes\t1 msgs sent\nE\t1\t0\t6 bytes\t1 msgs sent\n"))
    assert found["traffic"] == {"user": {"bytes": 11, "messages": 2}}
    assert found["job"]["completed"]
    assert "message_sizes" not in found


def test_a_missing_rank_is_named(report):
    write_prof("app", 4)
    Path("app.3.prof").unlink()
    Path("app.1.prof").write_text("")
    found = report("app")
    assert found["traffic"]["user"]["bytes"] == 200
    assert "ranks 1, 3" in found["caveats"][0]


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.slow
def test_a_rank_cut_off_anywhere_is_named_and_the_rest_is_shown(tmp_path, joined):
    for length in range(1, len(prof(1, 3)) - 1):
        texts = [prof(0, 3), prof(1, 3)[:length], prof(2, 3)]
        for rank, text in enumerate(["".join(texts)] if joined else texts):
            (tmp_path / f"app.{rank}.prof").write_text(text)
        job = peerscope.load(tmp_path)
        assert job.completed.tolist() == [True, False, True], texts[1]
        assert "rank 1" in job.caveats[0]
        assert job.matrix()[0, 1] == job.matrix()[2, 0] == 100
        assert job.matrix()[1, 2] in (0, 100)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN + prof(1, size=101), 26, "rank 1 occurs twice"),
        (CLEAN + prof(1).replace(",3,0,2,", ",2,0,3,"), 26, "rank 1 occurs twice"),
        (CLEAN + prof(1).replace("A2A\t1\t16", "A2A\t1\t17"), 33, "rank 1 occurs twice"),
        (CLEAN + "# POINT TO POINT\nE\t1\t1\t5 bytes\t1 msgs sent\n", 14, "rank 1 occurs twice"),
        (CLEAN.replace("24 bytes", "-24 bytes"), 3, "cannot read"),
        (CLEAN.replace("24 bytes", "2,400 bytes"), 3, "cannot read"),
        (CLEAN.replace("I\t0", "I\tx"), 3, "cannot read"),
        (CLEAN.replace("24 bytes", f"{2**63} bytes"), 3, "limit"),
        (CLEAN.replace("24 bytes", f"{2**64 + 5} bytes"), 3, "limit"),
        (CLEAN.replace("I\t0\t1", "I\t0\t4000000000"), 3, "1,048,576"),
        (CLEAN.replace("procs: 0,1", "procs: 0,1048576"), 9, "1,048,576"),
        (CLEAN.replace(",0\n", ",0,0\n"), 2, "66 buckets"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_ambiguous_gets_file_line_and_cause(cli, text, line, cause):
    assert cli("report", saved(text)).refused(f"all.prof:{line}: ", cause)


def test_the_largest_count_is_exact(cli):
    saved(f"E 0 1 {2**63 - 1} bytes 007 msgs sent")
    assert cli("matrix", "all.prof").out.split()[1] == f"0,1,{2**63 - 1},7"


def test_other_files_and_mixed_folders_are_refused(cli):
    assert cli("report", saved("hello\n", "notes.txt")).refused("no line of a .prof file")
    write_prof("a_1"), write_prof("a_2")
    assert cli("report", ".").refused("several runs", "'a_1', 'a_2'")
    assert cli("matrix", "a_1", "--by", "node").refused("nodes")
    assert cli("matrix", "a_1", "--comm", "MPI_COMM_WORLD").refused("communicator")


def test_mangled_files_load_or_name_their_fault(cli):
    dice = random.Random(2)
    statuses = set()
    for _ in range(200):
        at = dice.randrange(len(CLEAN))
        text = CLEAN[:at] + dice.choice(["", *"\n\t,-#9ED"]) + CLEAN[at + dice.choice([0, 1, 30]) :]
        statuses.add(cli("report", saved(text)).status)
    assert statuses == {0, 2}


def test_export_gives_back_the_same_files(cli):
    assert cli("export", write_prof("in"), "--format", "prof", "-o", "new/out").status == 0
    assert [Path(f"new/out.{rank}.prof").read_text() for rank in (0, 1)] == [prof(0), prof(1)]
    assert cli("export", "in", "--format", "prof", "-o", "in").refused("is an input")
    write_prof("old", 3)
    assert cli("export", "in", "--format", "prof", "-o", "old").refused("old.2.prof")


def test_export_keeps_counts_at_the_recording_rank_and_escapes_names(cli):
    name = "a\tb\nc\\n\r"
    job = MadeUp(3).add(1, EVERY_PEER, 8, 2, ALL_TO_ONE, Comm(name, (2, 1, 0)), "MPI_Gather")
    job.add(1, 0, 0, 3, INTERNAL, Comm("private", (0, 1), flags=2)).write()
    cli("export", "run", "--format", "prof", "-o", "out")
    lines = Path("out.1.prof").read_text().splitlines()
    assert lines[1] == "I\t1\t0\t0 bytes\t3 msgs sent\t3" + ",0" * 65
    assert lines[4:6] == ["C\t1\t0\t8 bytes\t2 msgs sent", "C\t1\t2\t8 bytes\t2 msgs sent"]
    assert lines[-4] == "D\ta\\tb\\nc\\\\n\\r\tprocs: 2,1,0"
    assert lines[-2] == "A2O\t1\t16 bytes\t2 msgs sent"
    assert peerscope.load("out").communicators == ["MPI_COMM_WORLD", name]
