"""A job that finished is never called incomplete."""

import pytest
from watching import QUICK_END

from support.nodes import on_nodes


def assert_not_called_incomplete(job):
    said = job.stderr + job.cli("report") + job.cli("postmortem")
    assert not any(
        words in said.lower() for words in ("incomplete", "did not finish", "never reach")
    )


@pytest.mark.parametrize("options", [[], ["--interval", 0], ["--all"]], ids=["", "alone", "all"])
def test_a_rank_without_a_free_descriptor_stores_everything(run, options):
    job = run("hampered", args=["descriptors"], options=options, prof=True)
    assert_not_called_incomplete(job)
    report = job.report()
    assert (report["job"]["completed"], report["caveats"]) == (True, [])
    assert job.traffic("user") == job.prof()["E"] == {(0, 1): (11, 1)}
    assert all(rank["peak_resident_bytes"] > 1e6 for rank in report["set_up"]["ranks"])
    assert ("routines" in report) == ("--all" in options)


def test_the_collector_stores_what_a_rank_cannot(run):
    job = run("hampered", args=["file-size"])
    assert_not_called_incomplete(job)
    assert job.report()["job"]["completed"]
    assert job.traffic("user") == {(0, 1): (11, 1)}


def test_counts_that_nobody_could_store_are_named_as_missing(run):
    job = run("hampered", args=["file-size"], options=["--interval", 0])
    assert_not_called_incomplete(job)
    assert "the job finished, but 2 of 2 ranks could not write" in job.stderr
    report = job.report()
    assert not report["job"]["completed"]
    assert any("Ranks 0-1 finished, but could not store" in one for one in report["caveats"])


def test_a_host_without_peerscope_leaves_only_a_gap(run, prefix, library):
    folder = run.new_folder()
    (folder / "hidden").write_text(str(prefix / "lib"))
    job = run("hampered", args=["not"], folder=folder, **on_nodes(alpha=1, beta=1))
    assert_not_called_incomplete(job)
    assert "GAPS" in job.cli("report")


def test_a_death_in_finalize_before_any_rank_has_left_it_is_still_one(run):
    job = run("hampered", args=["callback"], env=QUICK_END, check=False)
    assert job.report()["diagnosis"][0]["code"] == "incomplete"
