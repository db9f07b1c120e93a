"""Whole programs, and traces that end early."""

import re
from pathlib import Path

import pytest
from exported import otf2_of, perfetto_of

import peerscope
from support.claims import assert_exact
from support.random_programs import random_scenario

MELT = Path("/usr/share/lammps/examples/melt/in.melt")


@pytest.mark.parametrize(("seed", "ranks", "args"), [(1, 4, []), (2, 3, ["multiple"])])
def test_a_random_program_is_traced_exactly_with_rounds_in_between(run, seed, ranks, args):
    scenario = random_scenario(seed, ranks, steps=400)
    job = run(scenario, args=args, options=["--trace", "--sync-interval", "0.001"], prof=True)
    assert_exact(job, scenario)
    archive, trace, user = otf2_of(job), perfetto_of(job), scenario.traffic("user")
    assert archive.sent == archive.received == user
    assert len(trace.arrows) == user.total.messages
    for sender, receiver in trace.arrows:
        sizes = [
            {message["bytes"] for key, message in one.args.items() if key.startswith(direction)}
            for one, direction in ((sender, "sent"), (receiver, "received"))
        ]
        assert sizes[0] & sizes[1]
    assert len(trace.notes) == 1
    assert ", none of " in trace.notes[0]

    assert len(archive.events("RMA_OP_COMPLETE_NON_BLOCKING")) == len(
        archive.events("RMA_PUT|RMA_GET|RMA_ATOMIC")
    )
    puts = archive.traffic("RMA_PUT", "Bytes") + archive.traffic("RMA_ATOMIC", "Sent")
    gets = archive.traffic("RMA_GET", "Bytes") + archive.traffic("RMA_ATOMIC", "Received")
    moved = {pair: size for pair, (size, _) in (puts + gets.reversed()).items() if size}
    assert moved == {pair: size for pair, (size, _) in scenario.traffic("rma").items() if size}


def test_mpi_f08_is_traced(run, openmpi):
    openmpi.need_binding("use_mpi_f08")
    archive = otf2_of(run("from_fortran", flags=["-DUSE_MPI_F08"], options=["--trace"]))
    assert archive.sent == archive.received == {(0, 1): (40 + 2 * 12, 3)}
    assert archive.traffic("RMA_PUT", "Bytes") == {(0, 1): (28, 1)}


@pytest.mark.slow
def test_lammps_exports_its_user_matrix(run, openmpi):
    openmpi.need_debian_package("LAMMPS")
    folder = run.new_folder()
    (folder / "in.melt").write_text(re.sub(r"(?m)^run\s+\d+$", "run 30", MELT.read_text()))
    job = run(["lmp", "-in", "in.melt"], ranks=4, options=["--trace"], folder=folder)
    archive = otf2_of(job)
    assert archive.sent == archive.received == job.matrix("user")
    assert archive.sent.total.messages > 1000


def test_a_full_buffer_is_flushed_and_the_limit_stops_only_the_trace(run):
    job = run("ring", 1, [4, 10_000, 0], options=["--trace", "--trace-limit", "300kB"])
    assert job.traffic("user").total.messages == 40_000
    assert any("Tracing stopped at the limit of 300000 bytes" in line for line in job.messages)
    assert any("Tracing stopped" in caveat for caveat in job.report()["caveats"])
    (file,) = job.run_folder.glob("*/*.trace")
    assert 299_000 < file.stat().st_size <= 300_000
    trace = perfetto_of(job)
    assert len(trace.named("peerscope: flush")) == 1
    assert 10_000 < len(trace.arrows) < 40_000
    assert "The trace is cut off on rank 0: later events are missing." in trace.notes


@pytest.mark.slow
def test_a_job_that_hangs_and_is_killed_exports_up_to_the_cut(run):
    job = run("ring", 2, [3, 10, 0, "hang"], options=["--trace"], check=False)
    assert job.status != 0
    assert otf2_of(job).received == {(0, 1): (240, 30), (1, 0): (240, 30)}
    trace = perfetto_of(job)
    assert [one.args for one in trace.named("MPI_Recv")] == [{"unfinished": 1}] * 2
    assert all(one.end - one.start > 10**8 for one in trace.named("MPI_Recv"))
    assert "The trace is cut off on ranks 0-1: later events are missing." in trace.notes
    assert "The trace is cut off on ranks 0-1." in job.report()["caveats"]
    assert peerscope.load(job.run_folder).caveats == job.report()["caveats"]


def test_a_rank_without_the_trace_turns_it_off_for_all(run):
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || unset OMPI_MCA_peerscope_trace; exec "$@"'
    job = run(["sh", "-c", script, "sh", *run.command("ring"), 1, 1, 0], options=["--trace"])
    assert any("Off: the trace" in line for line in job.messages)
    assert "clocks" not in job.report()
