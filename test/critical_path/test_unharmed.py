"""With clocks travelling, jobs give the same results and the same traffic."""

import re
from pathlib import Path

import pytest

from support.claims import assert_exact, assert_same_results
from support.nodes import on_nodes
from support.random_programs import random_scenario

MEASURED = {"options": ["--critical-path"], "via": "env"}
LOST = "did not arrive"


def caveats(job):
    return " ".join(job.report()["caveats"])


@pytest.mark.parametrize(("seed", "ranks"), [(1, 3), (2, 6)])
@pytest.mark.slow("*2-6*")
def test_a_random_program_is_counted_exactly_and_left_unharmed(run, seed, ranks):
    scenario = random_scenario(seed, ranks=ranks, steps=400)
    args = ["multiple"] * (seed % 2)
    job = run(scenario, args=args, prof=True, **MEASURED)
    assert_exact(job, scenario)
    assert_same_results(job, run(scenario, args=args, via=None))
    assert LOST not in caveats(job)


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.slow("*2*")
def test_awkward_programs_lose_no_clock_and_name_what_is_not_followed(run, nodes):
    where = on_nodes(alpha=3, beta=3) if nodes == 2 else {"ranks": 5, "via": "env"}
    said = caveats(run("awkward", options=["--critical-path"], **where))
    assert LOST not in said
    for gap in ("receives that were freed", "MPI calls that failed", "threads that are not OpenMP"):
        assert gap in said


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.slow
def test_clocks_that_never_come_cannot_hang_the_job(run, nodes):
    where = on_nodes(alpha=1, beta=1) if nodes == 2 else {"via": "env"}
    assert LOST in caveats(run("unstamped", options=["--critical-path"], **where))


def test_it_stays_off_unless_all_ranks_take_part(run):
    (program,) = run.command("one_message")
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || unset OMPI_MCA_peerscope_critical_path; exec "$0"'
    report = run(["sh", "-c", script, program], **MEASURED).report()
    assert "serialisation" not in report["efficiency"]
    assert any("Off: the critical path" in caveat for caveat in report["caveats"])


def test_fortran_is_followed(run, openmpi):
    openmpi.need_binding("use_mpi_f08")
    job = run("from_fortran", flags=["-DUSE_MPI_F08"], **MEASURED)
    assert job.traffic("user") == {(0, 1): (40 + 2 * 12, 3)}
    assert job.report()["call_families"]["persistent"] > 0
    assert LOST not in caveats(job)


@pytest.mark.slow
def test_lammps_keeps_its_traffic_and_its_energy(run, openmpi):
    openmpi.need_debian_package("LAMMPS")
    command = ["lmp", "-in", Path("/usr/share/lammps/examples/melt/in.melt")]
    jobs = [run(command, timeout=300, **how) for how in (MEASURED, {})]
    measured, plain = (re.search(r"(?m)^ +250 .*", job.stdout)[0] for job in jobs)
    assert measured == plain
    assert jobs[0].traffic("user") == jobs[1].traffic("user")
    assert jobs[0].traffic("internal") == jobs[1].traffic("internal")
    assert LOST not in caveats(jobs[0])
