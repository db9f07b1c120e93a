"""The site's commands on awkward file systems, and when jobs are not being recorded."""

import json
import os
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from sites import assert_unmonitored, eventually

from peerscope.site.folders import today
from support.nodes import in_namespaces

BENCH = Path(__file__).parents[2] / "bench"
# Twelve jobs of 64 core-hours on each of the days that it is given.
WRITE_JOBS = """
import sys, datetime, pathlib, synthetic_spool as s
for number, day in enumerate(sys.argv[1:] * 12):
    day = datetime.date.fromisoformat(day)
    job = s.MadeUpJob("a", 3600, [3400] * 64, day, batch_id=number + day.toordinal() * 100)
    job.write(pathlib.Path("../spool"))
"""
FILL = "cat /dev/zero >../spool/filler 2>/dev/null || true"


@pytest.mark.parametrize(
    "steps",
    [
        "write $old $new; site index; fill",
        "write $old $new; fill",
        "write $new; site index; write $old; fill",
        "write $old $new; site index; downgrade; fill",
    ],
    ids=["indexed", "no index", "old ones not indexed", "version 1"],
)
@pytest.mark.slow("[!i]*")
def test_prune_makes_room_on_a_full_file_system_and_loses_no_job(site, steps):
    script = f"""
        mount -t tmpfs -o size=8m,mode=755 none ../spool; mount -t tmpfs none /var/tmp
        write() {{ PYTHONPATH={BENCH} {sys.executable} -c "$WRITE_JOBS" "$@"; }}
        site() {{ action=$1; shift; {site.command} site $action ../spool "$@"; }}
        fill() {{ {FILL}; }}
        downgrade() {{ {sys.executable} -c "$DOWNGRADE"; }}
        {{ site init; {steps}; site prune --older-than 5; }} >&2
        find ../spool -name '*.run' | wc -l; find /var/tmp -type f | wc -l
        site report --format json; exit"""
    env = {
        "WRITE_JOBS": WRITE_JOBS,
        "DOWNGRADE": "import sqlite3; sqlite3.connect('../spool/index/index.sqlite')"
        ".execute('PRAGMA user_version = 1')",
        "old": today() - timedelta(days=9),
        "new": today() - timedelta(days=2),
    }
    done = site.execute(*in_namespaces(["--mount"], script), env=env)
    runs, spares, report = done.stdout.split("\n", 2)
    total = json.loads(report)["total"]
    assert (runs, spares, total["jobs"], total["core_hours"]) == ("12", "0", 24, 24 * 64)
    assert "is full" in done.stderr
    assert "Removed 12 jobs" in done.stderr


def test_without_locks_init_says_what_to_do_and_that_works(site, programs):
    env = {"LD_PRELOAD": programs.library(Path(__file__).with_name("programs") / "no_locks.c")}
    site.launch()
    for action in ("init", "report"):
        done = site.peerscope("site", action, site.spool, env=env, check=False)
        assert (done.returncode, done.stdout) == (2, "")
        assert "has no POSIX locks" in done.stderr
        assert "--index" in done.stderr
    site.peerscope("site", "init", site.spool, "--index", site.folder / "local", env=env)
    assert site.peerscope("site", "index", site.spool, env=env).stdout.startswith("Indexed 1 job")
    assert (site.folder / "local/index.sqlite").is_file()


def said_by_all(site, **options):
    """What the nightly prune, the report and the doctor say."""
    prune = site.peerscope("site", "prune", site.spool, "--older-than", 60, **options)
    report = site.peerscope("site", "report", site.spool, **options)
    doctor = site.peerscope("doctor", check=False, **options)
    return [" ".join(text.split()) for text in (prune.stderr, report.stdout, doctor.stdout)]


def test_a_site_that_records_gets_no_complaint(site):
    prune, report, doctor = said_by_all(site)
    assert (prune, "not being" in report) == ("", False)
    assert "ok site mode is set to record" in doctor


def test_a_new_open_mpi_on_this_host_is_named(site, programs, library):
    env = {"LD_PRELOAD": programs.library(programs.find("another_version"))}
    for said in said_by_all(site, env=env):
        assert (
            "not being recorded: on this host, Open MPI is 3.1.6, and peerscope was built" in said
        )


def test_a_new_open_mpi_on_the_compute_nodes_is_named(site, programs, library):
    disguise = programs.library(programs.find("another_version"))
    for env in ({}, {}, {"OMPI_MCA_pml_monitoring_spool": "none"}):
        assert_unmonitored(site.launch(mpirun=["-x", f"LD_PRELOAD={disguise}"], env=env))
    eventually(lambda: len(os.listdir(site.spool / "unrecorded")) == 2, "the notes")
    for said in said_by_all(site):
        assert f"2 jobs were not recorded, last on {today()}: Open MPI was 3.1.6" in said


def test_components_that_do_not_load_leave_a_note(site, library):
    installed = site.command.parents[1]
    copy = shutil.copytree(
        installed / "lib/peerscope", site.folder / "lib", ignore=lambda *_: ["python"]
    )
    (copy / library.name).write_text("damaged")
    site.conf.write_text(site.conf.read_text().replace(f"{installed}/lib/peerscope", str(copy)))
    assert site.launch().stdout == "sent\n"
    eventually(lambda: os.listdir(site.spool / "unrecorded"), "the note")
    assert "the loader refused peerscope" in site.report()["not_recorded"][0]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("mca_component_path = SYSTEM_DEFAULT", "mca_component_path, set in"),
        ("hook = ^peerscope", "the MCA parameter hook is set"),
        ("pml_monitoring_interval = 0", "pml_monitoring_interval is set to 0"),
    ],
)
@pytest.mark.slow
def test_a_line_that_keeps_peerscope_out_is_named(site, library, line, reason):
    site.launch(ranks=1)
    site.configure(line)
    site.launch(ranks=1)
    assert len(site.files()) == 1
    for said in said_by_all(site):
        assert f"Jobs are not being recorded: {reason}" in said


def test_lines_that_have_gone_are_missed_unless_jobs_arrive_all_the_same(site):
    exported = {
        f"OMPI_MCA_{line.split(' = ')[0]}": line.split(" = ")[1]
        for line in site.lines.strip().splitlines()
    }
    site.conf.write_text("")
    assert "does not set pml_monitoring_spool" in site.report()["not_recorded"][0]
    site.launch(ranks=1, env=exported)
    assert site.report()["not_recorded"] == []
