"""Records packed here as spec/stored.txt lays them out, which pins the format."""

import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerscope.analyse import efficiency, waits
from peerscope.errors import PeerscopeError
from peerscope.read.critical_path import read_critical_path
from peerscope.snapshots import Snapshot

NAMES = ("", "MPI_Recv")
SECOND = 10**9


def critical_path_of(ranks, records):
    return read_critical_path(records, Path("job"), ranks)[0]


def record(rank, threads, process, critical, elapsed, waited=(), finalized=0):
    paths = [process] * 3 + [critical] * 3
    sections = {
        22: b"".join(struct.pack("<3q2I", *[t] * 3, 0, n) for n, t in enumerate(threads)),
        23: struct.pack("<7q2I", elapsed, *paths, 0, len(threads)),
        24: b"".join(struct.pack("<3qi3I", time, 1, 0, on, 1, 0, 0) for on, time in waited),
        25: struct.pack("<2q", critical, rank),
        26: struct.pack("<10q", *range(1, 8), finalized, 4096, len(threads) > 1),
    }
    return Snapshot(Path("node"), 0, 3, rank, 0, 0, 0, {}, NAMES, {}, list(sections.items()))


def test_a_worked_example_with_a_missing_rank():
    first = record(0, [SECOND], SECOND, SECOND, 5 * SECOND, finalized=7 * SECOND)
    last = record(2, [3 * SECOND], 3 * SECOND, 4 * SECOND, 5 * SECOND, [(0, SECOND)], 9 * SECOND)
    path = critical_path_of(3, [first, last])
    assert efficiency.whole_run(path).factors == efficiency.Factors(2 / 3, 3 / 4, 4 / 5)
    assert waits.by_routine(path) == [
        waits.Wait(0, 2, "MPI_Finalize", 2.0),
        waits.Wait(2, 0, "MPI_Recv", 1.0),
    ]
    assert (path.missing, path.shares, path.calls["persistent"]) == ([1], {2: 4.0}, 14)


def test_mpi_load_balance_comes_from_the_time_outside_mpi():
    in_turn = record(0, [SECOND, SECOND], 2 * SECOND, 2 * SECOND, 2 * SECOND)
    at_once = record(1, [SECOND, SECOND], SECOND, 2 * SECOND, 2 * SECOND)
    whole = efficiency.whole_run(critical_path_of(2, [in_turn, at_once]))
    assert whole.mpi == efficiency.Factors(3 / 4, 1, 1)
    assert whole.openmp == efficiency.Factors(4 / 3, 1 / 2, 1)


def test_a_wait_for_a_rank_that_does_not_exist_is_refused():
    with pytest.raises(PeerscopeError, match="rank that the job lacks"):
        critical_path_of(1, [record(0, [1], 1, 1, 1, [(5, 1)])])


TIME = st.integers(0, 1000 * SECOND)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.lists(TIME, min_size=1, max_size=3), TIME, TIME, TIME), min_size=1))
def test_factors_lie_between_0_and_1_and_are_the_products_of_their_parts(ranks):
    records = [record(rank, *times) for rank, times in enumerate(ranks)]
    whole = efficiency.whole_run(critical_path_of(len(ranks), records))
    for name, value in whole.factors.by_name().items():
        parts = whole.mpi.by_name()[name], whole.openmp.by_name()[name]
        assert 0 <= min(value, parts[0]) <= max(value, parts[0]) <= 1
        assert parts[0] * parts[1] == pytest.approx(value)
