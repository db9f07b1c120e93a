"""Matrices and totals, against sums made cell by cell."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import Comm, MadeUp
from scipy.sparse import csr_array

import peerscope
from peerscope.analyse import binning
from peerscope.model import Amount
from peerscope.render.heat_maps import Panel
from synthetic import (
    ALL_TO_ALL,
    ALL_TO_ONE,
    EVERY_PEER,
    LATER_PEERS,
    NOBODY,
    ONE_TO_ALL,
    RMA_FETCHED,
    RMA_SENT,
    write_stencil,
)


@st.composite
def collective_jobs(draw):
    """A job, and its collective bytes and messages by (source, destination)."""
    ranks = draw(st.integers(1, 13))
    job = MadeUp(ranks, [f"n{draw(st.integers(0, 2))}" for _ in range(ranks)])
    size, count = Counter(), Counter()
    for _ in range(draw(st.integers(1, 4))):
        order = draw(st.permutations(range(ranks)))
        split = draw(st.integers(1, ranks))
        strangers = (-1,) * draw(st.integers(0, 1))
        remote = (*order[split:], *strangers) if draw(st.booleans()) else ()
        comm = Comm("c", (*strangers, *order[:split]), remote)
        for rank in draw(st.lists(st.sampled_from(order[:split]), max_size=6)):
            kind = draw(st.sampled_from([ONE_TO_ALL, ALL_TO_ONE, ALL_TO_ALL]))
            peer = draw(st.sampled_from([EVERY_PEER, NOBODY] + [LATER_PEERS] * (not remote)))
            each, calls = draw(st.integers(0, 2**54)), draw(st.integers(1, 9))
            job.add(rank, peer, each, calls, kind, comm, "MPI_Any")
            peers = {
                EVERY_PEER: remote or [member for member in comm.members if member != rank],
                LATER_PEERS: comm.members[comm.members.index(rank) + 1 :],
                NOBODY: (),
            }
            for other in set(peers[peer]) - {-1}:
                pair = (other, rank) if kind == ALL_TO_ONE else (rank, other)
                size[pair] += each
                count[pair] += calls
    return job, size, count


def cells(matrix):
    return {(int(r), int(c)): int(value) for (r, c), value in matrix.todok().items()}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(collective_jobs())
@pytest.mark.slow
def test_uniform_collectives_equal_their_expansion(tmp_path_factory, case):
    made_up, size, count = case
    job = peerscope.load(made_up.write(tmp_path_factory.mktemp("run")))
    assert cells(job.matrix("collective")) == +size
    assert cells(job.matrix("collective", "messages")) == count
    assert job.total("collective") == Amount(size.total(), count.total())
    node = [job.nodes.index(name) for name in made_up.nodes]
    by_node = Counter()
    for (source, destination), value in size.items():
        by_node[node[source], node[destination]] += value
    assert cells(job.matrix("collective", by="node")) == +by_node


def test_matrices_are_scipy_arrays_of_exact_integers(tmp_path):
    job = peerscope.load(MadeUp(2).add(0, 1, 2**60 + 1).add(0, 1, 2).write(tmp_path))
    assert isinstance(job, peerscope.Job)
    assert isinstance(job.matrix(), csr_array)
    assert job.matrix()[0, 1] == job.total().bytes == 2**60 + 3


def test_a_total_may_pass_64_bits(tmp_path):
    run = MadeUp(64).collective("MPI_Allreduce", ALL_TO_ALL, 2**56 + 1).write(tmp_path)
    job = peerscope.load(run)
    assert job.total("collective").bytes == 64 * 63 * (2**56 + 1)
    with pytest.raises(peerscope.PeerscopeError, match="64 bits"):
        job.matrix("collective", by="node")


def test_fetches_run_from_the_target(tmp_path):
    made_up = MadeUp(2).add(0, 1, 0, kind=RMA_SENT).add(0, 1, 200, kind=RMA_FETCHED)
    job = peerscope.load(made_up.write(tmp_path))
    assert cells(job.matrix("rma")) == {(1, 0): 200}
    assert cells(job.matrix("rma", "messages")) == {(0, 1): 1, (1, 0): 1}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    run = tmp_path_factory.mktemp("large")
    write_stencil(run, (18, 18, 18))
    return peerscope.load(run)


def test_a_large_uniform_collective_is_summed_but_not_expanded(large):
    ranks = 18**3
    assert large.total("collective").bytes == (ranks * 8000 + 10**6) * (ranks - 1)
    assert large.matrix("collective", by="node").sum() == large.total("collective").bytes
    with pytest.raises(peerscope.PeerscopeError, match="by node"):
        large.matrix("collective")


def test_averaging_does_not_dilute_a_broadcasts_root(large):
    binned = binning.to_side(large.traffic("collective"), 50)
    picture = Panel.of(binned).grid("bytes")
    assert binned.averaged
    assert (picture[0] == 10**6 + 8000).all()
    assert (picture[1:] <= 8000).all()
    assert (picture[1:, 0] == 8000).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_binned_cell_holds_its_busiest_pair(tmp_path, seed):
    size, count = np.random.default_rng(seed).integers(1, 10**6, (2, 30, 30))
    made_up = MadeUp(30)
    for pair in np.ndindex(30, 30):
        made_up.add(*pair, size[pair], count[pair])
    traffic = peerscope.load(made_up.write(tmp_path)).traffic("user")
    for binned in (binning.to_side(traffic, 7), *binning.to_counts([binning.Wanted(traffic, 60)])):
        starts = np.arange(0, 30, binned.width)
        for value, truth in (("bytes", size), ("messages", count)):
            most = np.maximum.reduceat(np.maximum.reduceat(truth, starts), starts, axis=1)
            assert (Panel.of(binned).grid(value) == most).all()
    assert len(binned.pairs) <= 60


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("cli.main", ["matrix", "run"]),
        ("compat.scripts.profile2mat", ["a.prof"]),
        ("compat.scripts.aggregate_profile", ["a"]),
    ],
)
def test_a_missing_numpy_is_a_message(tmp_path, module, words):
    (tmp_path / "a_1.0.prof").touch()
    code = f"from peerscope.{module} import main; raise SystemExit(main())"
    done = subprocess.run(
        [sys.executable, "-SBc", code, *words],
        env={"PYTHONPATH": str(Path(peerscope.__file__).parents[1])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "needs the Python package" in done.stderr
    assert "Traceback" not in done.stderr
