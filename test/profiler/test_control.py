"""Phases, comments and MPI_Pcontrol."""

import pytest
from profiles import SLACK, by_name, counts, said


def user_bytes(report):
    return {one["name"]: one["traffic"]["user"]["bytes"] for one in report["phases"]}


@pytest.fixture(scope="module")
def nested(script):
    once = (
        "begin solve send 10 sleep 100 begin halo send 200 sleep 200 comment hello end send 20 end"
    )
    return script(f"send 1 clock a {once} send 2 {once} clock b begin halo send 3000 end")


def test_phases_nest_repeat_and_split_the_traffic(nested):
    report = nested.report()
    assert user_bytes(report) == {"solve": 60, "solve/halo": 400, "halo": 3000}
    assert report["traffic"]["user"]["bytes"] == 3463
    assert nested.matrix("user", "--phase", "solve/halo").total == (400, 2)
    assert not said(report, "unbalanced")


def test_phases_split_the_time(nested):
    phases, shown = by_name(nested.report("--rank", 0)["phases"]), nested.shown(0)
    assert counts(phases["solve"]) == {"MPI_Send": (4, 60)}
    assert counts(phases["solve/halo"]) == {"MPI_Send": (2, 400)}
    outer, inner = phases["solve"]["elapsed_seconds"], phases["solve/halo"]["elapsed_seconds"]
    assert outer >= 0.2 and inner >= 0.4
    assert phases["solve"]["with_nested_seconds"] == pytest.approx(outer + inner)
    assert outer + inner == pytest.approx((shown["b"][0] - shown["a"][0]) / 1e9, abs=SLACK)


def test_comments_carry_their_time_and_phase(nested):
    first, second = nested.report("--rank", 0)["comments"]
    assert (first["text"], first["phase"]) == ("hello", "solve/halo")
    assert first["elapsed_seconds"] >= 0.3
    assert second["elapsed_seconds"] >= first["elapsed_seconds"] + 0.3


def test_pcontrol_stops_and_starts_any_number_of_times(script):
    pause = "pcontrol 0 pcontrol 0 send 1000 pcontrol 2 sleep 300 pcontrol 1 pcontrol 1 send 10"
    job = script(f"clock a send 2 begin p {pause} {pause} end {pause} clock b")
    report, shown = job.report("--rank", 0), job.shown(0)
    assert counts(report)["MPI_Send"] == (4, 32)
    assert report["time"]["elapsed_seconds"] < (shown["b"][0] - shown["a"][0]) / 1e9 - 0.9 + SLACK
    assert user_bytes(job.report()) == {"p": 20, "(stopped)": 3000}
    assert said(report, "Profiling was stopped")
    (sizes,) = job.run_folder.glob("job-*/monitoring_pml_size.mat")
    assert sizes.read_text() == "0 16 \n16 0 \n"


def test_start_stopped_waits_for_pcontrol(script):
    options = ["--start-stopped", "--call-sites", "--log-calls", "MPI_Send"]
    report = script("send 1000 pcontrol 1 send 5", options=options).report("--rank", 0)
    assert counts(report)["MPI_Send"] == (1, 5)
    assert [one["bytes"] for one in report["call_sites"] if one["routine"] == "MPI_Send"] == [5]
    assert [one["bytes"] for one in report["call_log"]["calls"]] == [5]


def test_phase_every_cuts_after_the_nth_call(script):
    steps = "send 1 barrier send 2 barrier send 40 barriers 2 begin last send 500 end"
    report = script(steps, options=["--phase-every", "barrier:2"]).report()
    sent = {name: size for name, size in user_bytes(report).items() if size}
    assert sent == {"MPI_Barrier 1-2": 3, "MPI_Barrier 3-4": 40, "MPI_Barrier 5-6/last": 500}
    assert counts(by_name(report["phases"])["MPI_Barrier 3-4"])["MPI_Barrier"] == (4, 0)


def test_phases_past_the_limit_count_together(script):
    job = script("barriers 1200", ranks=1, options=["--phase-every", "MPI_Barrier:1"])
    report = job.report()
    assert len(report["phases"]) == 1001
    assert counts(by_name(report["phases"])["(further phases)"]) == {"MPI_Barrier": (200, 0)}
    assert said(report, "more than 1000 phases")


def test_unbalanced_phases_get_caveats_and_lose_nothing(script):
    report = script("end begin open send 7 checkpointed restart").report()
    assert len(said(report, "Phases are unbalanced")) == 2
    assert said(report, '"open" was never ended')
    assert said(report, "no checkpoint begun") and said(report, "A restart began and never ended")
    assert user_bytes(report) == {"open": 7}
