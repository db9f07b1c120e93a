"""Call sites and the call log."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pytest
from profiles import SLACK, line_of, said

from support.programs import STRIP

PROGRAMS = Path(__file__).parent / "programs"


def broadcasts(report):
    return [one for one in report["call_sites"] if one["routine"] == "MPI_Bcast"]


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"]], ids=["pie", "fixed"])
def test_sites_name_function_file_and_line(profiled, programs, flags):
    main, library = PROGRAMS / "sites.c", PROGRAMS / "site_library.c"
    job = profiled(main, args=[programs.library(library)], flags=flags, options=["--call-sites"])
    sites = broadcasts(job.report())
    assert {
        (one["function"], Path(one["file"]), one["line"]): (one["calls"], one["bytes"])
        for one in sites
    } == {
        ("often", main, line_of(main, "/* often */")): (10, 40),
        ("main", main, line_of(main, "/* slowly */")): (2, 32),
        ("hidden_broadcast", library, line_of(library, "/* in the library */")): (2, 16),
    }
    assert sites[0]["function"] == "main"
    assert sites[0]["seconds"] > 0.5 - 2 * SLACK


@pytest.mark.slow
def test_no_site_is_guessed_in_a_stripped_or_rebuilt_library(run, programs):
    folder = run.new_folder()
    library = folder / "library.so"
    subprocess.check_call([STRIP, "-o", library, programs.library(PROGRAMS / "site_library.c")])
    job = run("sites", args=[library], options=["--call-sites"], folder=folder)

    def functions():
        sites = [one for one in job.report()["call_sites"] if one["module"] == str(library)]
        assert not any("line" in one for one in sites)
        return {one["routine"]: one.get("function") for one in sites}

    assert functions() == {"MPI_Bcast": None, "MPI_Barrier": "from_library"}
    shutil.copy(programs.library(PROGRAMS / "site_library.c", ["-O2"]), library)
    assert functions() == {"MPI_Bcast": None, "MPI_Barrier": "from_library"}
    next(job.run_folder.glob("job-*/call-sites.json")).unlink()
    assert functions() == {"MPI_Bcast": None, "MPI_Barrier": None}
    assert said(job.report(), "has been rebuilt")


@pytest.fixture(scope="module")
def logged(run):
    return run("logged", options=["--log-calls", "MPI_Send,MPI_Wait", "--log-limit", 8])


def envelopes(job, rank):
    calls = job.report("--rank", rank)["call_log"]["calls"]
    return [(one["routine"], one.get("peer"), one.get("tag"), one.get("bytes")) for one in calls]


def test_the_log_has_world_peers_tags_and_sizes(logged):
    assert envelopes(logged, 0) == [
        ("MPI_Send", 1, 1, 10),
        ("MPI_Wait", 1, 3, 30),
        ("MPI_Wait", 1, 2, 20),
        ("MPI_Wait", 1, 4, 40),
        ("MPI_Wait", None, None, None),
        *[("MPI_Send", None, 5, 0)] * 3,
    ]


def test_a_wait_for_a_wildcard_logs_what_arrived(logged):
    assert envelopes(logged, 1) == [("MPI_Wait", 0, tag, 10 * tag) for tag in (1, 2, 3, 4)]


def test_logged_times_agree_with_the_profile(logged):
    assert logged.report("--rank", 0)["call_log"]["calls"][0]["start_seconds"] >= 0.1
    report = logged.report("--rank", 1)
    calls = report["call_log"]["calls"]
    (waits,) = (one["seconds"] for one in report["routines"] if one["name"] == "MPI_Wait")
    assert sum(one["seconds"] for one in calls) == pytest.approx(waits, abs=1e-6)
    for call, following in itertools.pairwise(calls):
        assert call["start_seconds"] + call["seconds"] <= following["start_seconds"]


def test_the_log_says_how_many_calls_it_left_out(logged):
    report = logged.report()
    assert (report["call_log"]["limit"], report["call_log"]["left_out"]) == (8, 22)
    assert said(report, "left out 22 calls")
    assert "peerscope: call log: 12 calls logged, 22 left out." in logged.messages
