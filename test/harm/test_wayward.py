"""Seeded programs that are awkward but legal end as they do unmonitored, in every mode.

PEERSCOPE_TEST_SEEDS=N tries N seeds in place of one for each ending.
"""

import os
from functools import cache

import pytest

from support.nodes import on_nodes
from support.openmpi import PMLS

MODES = {
    "plain": [],
    "profile": ["--profile"],
    "sites and log": ["--call-sites", "--log-calls", "MPI_Wait,MPI_Irecv"],
    "trace": ["--trace", "--sync-interval", "0.01"],
    "critical path": ["--critical-path"],
    "all": ["--all", "--phase-every", "MPI_Allreduce:3"],
}
ENDINGS = [
    "finalize",
    "finalize-at-exit",
    "finalize-in-destructor",
    "exit",
    "abort",
    "exit-in-thread",
    "exit-in-malloc",
    "exit-in-pcontrol",
    "abort-in-pcontrol",
]
SEEDS = range(int(os.environ.get("PEERSCOPE_TEST_SEEDS", len(ENDINGS))))
# mpirun would wait a second before it kills the other ranks.
QUICK_KILL = {"odls_base_sigkill_timeout": 0}


@pytest.fixture(scope="module")
def wayward(run):
    """Every third seed is an MPMD job whose last rank has PMPI wrappers of its own."""

    @cache
    def launch(seed, mode=None, nodes=False, pml=None):
        args = [seed, ENDINGS[seed % len(ENDINGS)]]
        ranks = (2, 3, 6, 2)[seed % 4]
        where = on_nodes(alpha=3, beta=3) if nodes else {"ranks": ranks, "via": "env"}
        if mode is None:
            where["via"] = None
        if seed % 3 == 2 and not nodes:
            args += [":", "-n", 1, *run.command("wayward", ["-DOWN_WRAPPERS", "-lm"]), *args]
        mca = QUICK_KILL | PMLS.get(pml, {})
        options = MODES.get(mode, [])
        return run(
            "wayward", args=args, flags=["-lm"], options=options, mca=mca, check=False, **where
        )

    return launch


def outcome(job):
    return job.status, {path.name: path.read_text() for path in job.folder.glob("shown.*")}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow("[0-7]-*")
def test_it_ends_as_it_does_unmonitored(wayward, seed, mode):
    status, shown = outcome(wayward(seed))
    assert status == (0 if ENDINGS[seed % len(ENDINGS)].startswith("finalize") else 7)
    assert len(shown) >= 2
    job = wayward(seed, mode)
    assert outcome(job) == (status, shown), job.stderr
    assert job.report()["job"]["ranks"] == len(shown)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_it_does_so_on_two_nodes(wayward, seed):
    job = wayward(seed, "all", nodes=True)
    assert outcome(job) == outcome(wayward(seed, nodes=True)), job.stderr
    assert job.status == 0


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_it_does_so_over_ucx(wayward, openmpi, seed):
    openmpi.need_components("pml/ucx")
    job = wayward(seed, "plain", pml="ucx")
    assert outcome(job) == (0, outcome(wayward(seed))[1]), job.stderr


def test_a_program_that_does_not_go_round_the_profiler_loses_no_clock(wayward):
    caveats = wayward(0, "all", nodes=True).report()["caveats"]
    assert not any("did not arrive" in one or "stopped comparing" in one for one in caveats)
